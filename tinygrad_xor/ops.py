"""The table of everyday operations: each one's value, and beside it its slopes.

    Op(name, forward function, slope in the first input, slope in the second input)

A slope receives the inputs and then the result, `out`. Take MUL: out = a * b, so its slope in a is
b. The `cos` in the slope of `sin` is this table's own, so a slope can itself be differentiated.
Operations in CAPITALS stand behind operators. `functions/special.py` has the rarer functions.

On a first reading, skip `flat_if`, which is for infinite slopes, and `textbook`, for the pictures.
"""

import math
import operator
from typing import Any

from .operation import Op, flat

# fmt: off
ADD = Op("add", operator.add,     lambda a, b, out: 1.0,   lambda a, b, out: 1.0,      symbol="+")
SUB = Op("sub", operator.sub,     lambda a, b, out: 1.0,   lambda a, b, out: -1.0,     symbol="-")
MUL = Op("mul", operator.mul,     lambda a, b, out: b,     lambda a, b, out: a,        symbol="*",
         flat_if=lambda i, x, sources: _is_plain_zero(1 - i, x, sources))
DIV = Op("div", operator.truediv, lambda a, b, out: 1 / b, lambda a, b, out: -out / b, symbol="/",
         flat_if=lambda i, x, sources: _is_plain_zero(0, x, sources))
NEG = Op("neg", operator.neg,     lambda x, out: -1.0,                                 symbol="-")

exp   = Op("exp",   math.exp,   lambda x, out: out,         doc="e to the power x.")
log   = Op("log",   math.log,   lambda x, out: 1 / x,       doc="The natural logarithm.")
log1p = Op("log1p", math.log1p, lambda x, out: 1 / (1 + x), doc="log(1 + x), accurate near 0.")
sqrt  = Op("sqrt",  math.sqrt,  lambda x, out: 0.5 / out,   doc="The square root.")
sin   = Op("sin",   math.sin,   lambda x, out: cos(x),      doc="The sine, of radians.")
cos   = Op("cos",   math.cos,   lambda x, out: -sin(x),     doc="The cosine, of radians.")
tan   = Op("tan",   math.tan,   lambda x, out: 1 + out**2,  doc="The tangent, of radians.")


# S-curves. Far from 0, the textbook's slopes fail in floats. So each slope is an operation of its
# own, which finds the same number in a careful way. The tests for 700 keep exp and cosh from
# overflowing, which they do from about 710.

def _tanh_slope(x: float) -> float:
    sech = 1.0 / math.cosh(x) if abs(x) < 700.0 else 0.0
    return sech * sech  # 1 - tanh(x)**2 rounds to 0 from x = 19.1

tanh = Op("tanh", math.tanh, lambda x, out: tanh_slope(x), doc="An S-curve from -1 to 1.")
tanh_slope = Op("tanh_slope", _tanh_slope, lambda x, out: -2 * tanh(x) * out,
                textbook=lambda x: 1 - tanh(x) ** 2)


def _sigmoid(x: float) -> float:
    # 1 / (1 + exp(-x)) alone would overflow below -709, where the result equals exp(x).
    return 1.0 / (1.0 + math.exp(-x)) if x > -700.0 else math.exp(x)

def _sigmoid_slope(x: float) -> float:
    # sigmoid(x) * (1 - sigmoid(x)) rounds to 0 from x = 37.
    return 0.5 / (1.0 + math.cosh(x)) if abs(x) < 700.0 else math.exp(-abs(x))

sigmoid = Op("sigmoid", _sigmoid, lambda x, out: sigmoid_slope(x), doc="An S-curve from 0 to 1.")
sigmoid_slope = Op("sigmoid_slope", _sigmoid_slope, lambda x, out: -tanh(x / 2) * out,
                   textbook=lambda x: sigmoid(x) * (1 - sigmoid(x)))

atan = Op("atan", math.atan, lambda x, out: atan_slope(x), doc="The inverse of tan.")
atan_slope = Op("atan_slope", lambda x: 1 / (1 + x * x), lambda x, out: -2 * (x * out) * out,
                textbook=lambda x: 1 / (1 + x**2))  # x**2 raises from 1e154; this rounds to 0


# Powers. Every derivative of a**b is a sum of terms c * a**b * log(a)**k. At a = 0 such a term
# has a limit, which the plain formula, 0 * infinity, would miss.

def _power_term(c: float, a: float, b: float, k: float) -> float:
    if c == 0 or (a == 0 and b > 0):
        return 0.0
    return c * math.pow(a, b) * (math.pow(math.log(a), k) if k else 1.0)

def _slope_in_base(a: Any, b: Any, out: Any) -> Any:
    if type(b) is float:  # a constant, so this test is the same for every input
        return b * a ** (b - 1) if b else 0.0
    return power_term(b, a, b - 1, 0.0)

POW = Op("pow", math.pow, _slope_in_base, lambda a, b, out: power_term(1.0, a, b, 1.0), symbol="**",
         flat_if=lambda i, x, sources: _is_plain_zero(1, x, sources))
power_term = Op(
    "power_term", _power_term,
    lambda c, a, b, k, out: power_term(1.0, a, b, k),
    lambda c, a, b, k, out: power_term(c * b, a, b - 1, k) + power_term(c * k, a, b - 1, k - 1),
    lambda c, a, b, k, out: power_term(c, a, b, k + 1),
    flat,  # a slope of 0: k is always a constant
    textbook=lambda c, a, b, k: c * a**b * log(a) ** k if k else c * a**b,
)


# Functions with a kink. Times a number, a comparison counts as 1 or 0, so no slope needs an `if`.

def wins(a: Any, b: Any) -> Any:
    """Return 1 if a is the larger, 0 if b is, and a half for a tie."""
    return 0.5 * (a > b) + 0.5 * (a >= b)

ABS = Op("abs", abs, lambda x, out: 1.0 * (x > 0) - 1.0 * (x < 0))
relu = Op("relu", lambda x: x if x > 0.0 else 0.0, lambda x, out: 1.0 * (x > 0),
          flat_if=lambda i, x, sources: x[0] < 0, doc="x if it is positive, else 0.")
leaky_relu = Op("leaky_relu", lambda x: x if x > 0.0 else 0.01 * x,
                lambda x, out: 0.01 + 0.99 * (x > 0), doc="x if it is positive, else 0.01 * x.")
maximum = Op("maximum", max, lambda a, b, out: wins(a, b), lambda a, b, out: wins(b, a),
             flat_if=lambda i, x, sources: x[i] < x[1 - i],
             doc="The larger of a and b. In a tie, each has the slope 0.5.")
minimum = Op("minimum", min, lambda a, b, out: wins(b, a), lambda a, b, out: wins(a, b),
             flat_if=lambda i, x, sources: x[i] > x[1 - i],
             doc="The smaller of a and b. In a tie, each has the slope 0.5.")
where = Op(
    "where", lambda condition, a, b: a if condition else b,
    flat,
    lambda condition, a, b, out: 1.0 * (condition != 0),
    lambda condition, a, b, out: 1.0 * (condition == 0),
    flat_if=lambda i, x, sources: i != (1 if x[0] else 2),
    doc="where(condition, a, b) is a if the condition holds, else b. Both are computed first.",
)


# Smooth relatives of relu

def _softplus(x: float) -> float:
    # log(1 + exp(x)) overflows above 709, and rounds to 0 below -37.
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))

def _normal_cdf(x: float) -> float:
    return 0.5 * math.erfc(-x / math.sqrt(2.0))  # (1 + erf) / 2 rounds to 0 below -8.4

softplus = Op("softplus", _softplus, lambda x, out: sigmoid(x), doc="log(1 + exp(x)).")
gelu = Op("gelu", lambda x: x * _normal_cdf(x), lambda x, out: normal_cdf(x) + x * normal_pdf(x),
          doc="x times the chance that a standard normal number is below x.")
normal_cdf = Op("normal_cdf", _normal_cdf, lambda x, out: normal_pdf(x))
normal_pdf = Op("normal_pdf", lambda x: math.exp(-x * x / 2) / math.sqrt(math.tau),
                lambda x, out: -x * out)
# fmt: on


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


def _dot_is_flat(i: int, x: Any, sources: Any) -> Any:
    n = len(x) // 2
    is_factor = i < 2 * n  # and not the start
    partner = i + n if i < n else i - n
    return is_factor and _is_plain_zero(partner, x, sources)


DOT = Op("dot", _dot, gradient=_dot_slopes, flat_if=_dot_is_flat)

# A copy of its input. While a function is being differentiated, its arguments are VARIABLEs.
IDENTITY = Op("identity", operator.pos, lambda x, out: 1.0)
VARIABLE = Op("variable", operator.pos, lambda x, out: 1.0)


def _is_plain_zero(i: int, x: Any, sources: Any) -> Any:
    """Say whether input number i is a plain 0, which unlike a `Value` of 0 can never move."""
    return sources[i] is None and x[i] == 0
