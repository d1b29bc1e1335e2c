"""The everyday table of operations: each one's value, and beside it its slope.

    Op(name, forward function, slope in the first input, slope in the second input)

A slope receives the inputs and then the result, `out`. Take MUL: out = a * b, so its slope in a is
b. Where micrograd writes `a.grad += b.data * out.grad`, the table says only `b`, and the chain rule
in `engine.py` does the rest. The `cos` in the slope of `sin` is this table's own, so a slope can be
differentiated in its turn.

Operations in CAPITALS stand behind operators. `special.py` has the rarer functions, and keeps a few
of these textbook slopes accurate far out in their tails.
"""

import math
import operator
from typing import Any

from .operation import Op, flat

# fmt: off
ADD = Op("add", operator.add,     lambda a, b, out: 1.0,   lambda a, b, out: 1.0,      symbol="+")
SUB = Op("sub", operator.sub,     lambda a, b, out: 1.0,   lambda a, b, out: -1.0,     symbol="-")
MUL = Op("mul", operator.mul,     lambda a, b, out: b,     lambda a, b, out: a,        symbol="*")
DIV = Op("div", operator.truediv, lambda a, b, out: 1 / b, lambda a, b, out: -out / b, symbol="/")
NEG = Op("neg", operator.neg,     lambda x, out: -1.0,                                 symbol="-")
POW = Op("pow", math.pow,         lambda a, b, out: b * a ** (b - 1),
                                  lambda a, b, out: out * log(a),                      symbol="**")

exp  = Op("exp",  math.exp,  lambda x, out: out,            doc="e to the power x.")
log  = Op("log",  math.log,  lambda x, out: 1 / x,          doc="The natural logarithm.")
sqrt = Op("sqrt", math.sqrt, lambda x, out: 0.5 / out,      doc="The square root.")
sin  = Op("sin",  math.sin,  lambda x, out: cos(x),         doc="The sine, of radians.")
cos  = Op("cos",  math.cos,  lambda x, out: -sin(x),        doc="The cosine, of radians.")
tan  = Op("tan",  math.tan,  lambda x, out: 1 + out**2,     doc="The tangent, of radians.")
tanh = Op("tanh", math.tanh, lambda x, out: 1 - out**2,     doc="An S-curve from -1 to 1.")
atan = Op("atan", math.atan, lambda x, out: 1 / (1 + x**2), doc="The inverse of tan.")
# fmt: on

# Times a number, a comparison counts as 1 or 0. So no slope needs an `if`.
relu = Op(
    "relu",
    lambda x: x if x > 0.0 else 0.0,
    lambda x, out: 1.0 * (x > 0),
    doc="x if it is positive, else 0.",
)
log1p = Op("log1p", math.log1p, lambda x, out: 1 / (1 + x), doc="log(1 + x), accurate near 0.")


def _sigmoid(x: float) -> float:
    # 1 / (1 + exp(-x)) alone would overflow below -709, where the result equals exp(x).
    return 1.0 / (1.0 + math.exp(-x)) if x > -700.0 else math.exp(x)


def _softplus(x: float) -> float:
    # log(1 + exp(x)) overflows above 709, and rounds to 0 below -37.
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


def _normal_cdf(x: float) -> float:
    return 0.5 * math.erfc(-x / math.sqrt(2.0))  # (1 + erf) / 2 rounds to 0 below -8.4


sigmoid = Op("sigmoid", _sigmoid, lambda x, out: out * (1 - out), doc="An S-curve from 0 to 1.")
softplus = Op(
    "softplus", _softplus, lambda x, out: sigmoid(x), doc="log(1 + exp(x)), a smooth relu."
)
gelu = Op(
    "gelu",
    lambda x: x * _normal_cdf(x),
    lambda x, out: normal_cdf(x) + x * normal_pdf(x),
    doc="x times the chance that a standard normal number is below x.",
)
normal_cdf = Op("normal_cdf", _normal_cdf, lambda x, out: normal_pdf(x))
normal_pdf = Op(
    "normal_pdf", lambda x: math.exp(-x * x / 2) / math.sqrt(math.tau), lambda x, out: -x * out
)


# More functions with a kink

leaky_relu = Op(
    "leaky_relu",
    lambda x: x if x > 0.0 else 0.01 * x,
    lambda x, out: 0.01 + 0.99 * (x > 0),
    doc="x if it is positive, else 0.01 * x.",
)
ABS = Op("abs", abs, lambda x, out: 1.0 * (x > 0) - 1.0 * (x < 0))


def wins(a: Any, b: Any) -> Any:
    """Return 1 if a is the larger, 0 if b is, and a half for a tie."""
    return 0.5 * (a > b) + 0.5 * (a >= b)


maximum = Op(
    "maximum",
    max,
    lambda a, b, out: wins(a, b),
    lambda a, b, out: wins(b, a),
    doc="The larger of a and b. In a tie, each has the slope 0.5.",
)
minimum = Op(
    "minimum",
    min,
    lambda a, b, out: wins(b, a),
    lambda a, b, out: wins(a, b),
    doc="The smaller of a and b. In a tie, each has the slope 0.5.",
)
where = Op(
    "where",
    lambda condition, a, b: a if condition else b,
    flat,  # a slope of 0
    lambda condition, a, b, out: 1.0 * (condition != 0),
    lambda condition, a, b, out: 1.0 * (condition == 0),
    doc="where(condition, a, b) is a if the condition holds, else b. Both are computed first.",
)


# A neuron's sum, start + a[0] * b[0] + a[1] * b[1] + ..., as one node. Its inputs are the entries
# of a, then those of b, then the start, and one function gives the slopes in all of them.


def _dot(*numbers: float) -> float:
    n = len(numbers) // 2
    total = numbers[-1]
    for a, b in zip(numbers, numbers[n:-1]):  # not sum(), whose rounding differs between Pythons
        total += a * b
    return total


def _dot_slopes(*arguments: Any) -> tuple[Any, ...]:
    n = len(arguments) // 2 - 1  # the last two are the start and the result
    a, b = arguments[:n], arguments[n:-2]
    return b + a + (1.0,)  # the slope in a[i] is b[i], in b[i] it is a[i], and in the start 1


DOT = Op("dot", _dot, gradient=_dot_slopes)

# A copy of its input. While a function is being differentiated, its arguments are VARIABLEs.
IDENTITY = Op("identity", operator.pos, lambda x, out: 1.0)
VARIABLE = Op("variable", operator.pos, lambda x, out: 1.0)
