"""The operations that the grader knows, and what it needs to know of each.

A *form* is one way to call a method, written in the nodes a and b and the plain number 3.
So `__mul__` has the forms "a * b" and "a * 3", and "3 * a" is the form of `__rmul__`.
"""

import re
from functools import cache

FUNCTIONS = "relu tanh exp log sigmoid sqrt sin cos tan atan log1p softplus"
RARE = "asin acos sinh cosh asinh acosh atanh expm1 log2 log10 erf erfc lgamma"
# Engines define these in different ways, so their slopes are held against their own values.
UNSETTLED = {
    "gelu": ["a.gelu()"],
    "silu": ["a.silu()"],
    "swish": ["a.swish()"],
    "selu": ["a.selu()"],
    "mish": ["a.mish()"],
    "leaky_relu": ["a.leaky_relu()", "a.leaky_relu(0.1)"],
    "elu": ["a.elu()", "a.elu(0.1)"],
    "clip": ["a.clip(-1, 1)"],
    "clamp": ["a.clamp(-1, 1)"],
}
# The forms of each method, in the order in which an engine is usually written.
FORMS = {
    "__add__": ["a + b", "a + 3"],
    "__mul__": ["a * b", "a * 3"],
    "__pow__": ["a ** 3", "a ** 2", "a ** -1", "a ** 0.5", "a ** b"],
    "__neg__": ["-a"],
    **{name: [f"a.{name}()"] for name in f"{FUNCTIONS} {RARE}".split()},
    "__sub__": ["a - b", "a - 3"],
    "__truediv__": ["a / b", "a / 3"],
    "__radd__": ["3 + a"],
    "__rmul__": ["3 * a"],
    "__rsub__": ["3 - a"],
    "__rtruediv__": ["3 / a"],
    "__rpow__": ["3 ** a"],
    "__abs__": ["abs(a)"],
    **UNSETTLED,
}
METHOD_OF = {form: method for method, forms in FORMS.items() for form in forms}
IN_PLACE = {"+": "__iadd__", "-": "__isub__", "*": "__imul__", "/": "__itruediv__"}
# What `require` may name, and the forms of which one must then work.
REQUIREMENTS = {
    **{form: [form] for form in METHOD_OF},
    **{name: forms for method, forms in FORMS.items() for name in (method, method.strip("_"))},
    **{name: [f"a {sign} b"] for sign in IN_PLACE for name in (sign, f"{sign}=")},
    "**": FORMS["__pow__"],
}
# These can pass a gradient down unchanged, and so cannot show that the chain rule is left out.
UNIT_SLOPE = {"a + b", "a + 3", "3 + a", "a - b", "a - 3", "a.relu()", "abs(a)"}
# These may have a corner at 0, where the value is settled but the slope is a convention.
CORNERED = {"relu", "__abs__", *UNSETTLED}
# Deep within a random graph, the other operations could magnify a harmless rounding difference.
GENTLE = {"a + b", "a * b", "a - b", "a * 3", "3 - a", "-a", "a.tanh()", "a.sigmoid()", "a.sin()"}
# The 3 of a form stands for any plain number: a float too, and the 0 with which sum() starts.
PLAIN_NUMBERS = "3", "0.5", "-2", "0"


def with_each_plain_number(form: str) -> list[str]:
    """Return "a * 3", "a * 0.5" and so on for "a * 3". A power has forms of its own for that."""
    if "3" in form and "**" not in form:
        return [form.replace("3", number) for number in PLAIN_NUMBERS]
    return [form]


@cache
def leaves(code: str) -> list[str]:
    """Return those of the names a, b, c and d that the code uses."""
    return sorted(set(re.findall(r"\b[abcd]\b", code)))


def fill(form: str, a: str = "a", b: str = "b") -> str:
    """Put expressions in the places of a and b: `fill("a * b", a="-a")` is `(-a) * b`."""
    template = re.sub(r"\b[ab]\b", r"{\g<0>}", form)
    return template.format(a=_bracketed(a), b=_bracketed(b))


def _bracketed(operand: str) -> str:
    return operand if operand.isalnum() or operand.endswith("()") else f"({operand})"
