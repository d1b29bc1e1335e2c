"""The rest of the table: rarer functions, and the care that floats need in the corners."""

import math
import operator
from typing import Any

from .. import ops
from ..operation import Op, flat
from ..ops import exp, sigmoid, sqrt, tanh, wins
from . import gamma

# Rarer functions. Where one slope is the textbook's and another is used, see the next section.

# fmt: off
asin  = Op("asin",  math.asin,  lambda x, out: 1 / sqrt(1 - x**2),  doc="The inverse of sin.")
acos  = Op("acos",  math.acos,  lambda x, out: -1 / sqrt(1 - x**2), doc="The inverse of cos.")
sinh  = Op("sinh",  math.sinh,  lambda x, out: cosh(x),             doc="The hyperbolic sine.")
cosh  = Op("cosh",  math.cosh,  lambda x, out: sinh(x),             doc="The hyperbolic cosine.")
asinh = Op("asinh", math.asinh, lambda x, out: 1 / hypot(x, 1.0),   doc="The inverse of sinh.")
acosh = Op("acosh", math.acosh, lambda x, out: 1 / sqrt(x**2 - 1),  doc="The inverse of cosh.")
atanh = Op("atanh", math.atanh, lambda x, out: 1 / (1 - x**2),      doc="The inverse of tanh.")

expm1 = Op("expm1", math.expm1, lambda x, out: exp(x),      doc="exp(x) - 1, accurate near 0.")
log2  = Op("log2",  math.log2,  lambda x, out: 1 / math.log(2) / x,  doc="The logarithm to base 2.")
log10 = Op("log10", math.log10, lambda x, out: 1 / math.log(10) / x, doc="The common logarithm.")

erf  = Op("erf",  math.erf,  lambda x, out: bell(x),  doc="The error function.")
erfc = Op("erfc", math.erfc, lambda x, out: -bell(x), doc="1 - erf(x), accurate for a large x.")
# fmt: on

MOD = Op("mod", operator.mod, lambda a, b, out: 1.0, lambda a, b, out: -(a // b), symbol="%")
FLOORDIV = Op("floordiv", operator.floordiv, flat, flat, symbol="//")

lgamma = Op(
    "lgamma",
    gamma.log_gamma,
    lambda x, out: polygamma(0.0, x),
    doc="The logarithm of the absolute value of the gamma function.",
)
hypot = Op(
    "hypot",
    math.hypot,
    lambda a, b, out: a / out,
    lambda a, b, out: b / out,
    doc="hypot(a, b) is sqrt(a**2 + b**2), without overflow.",
)
atan2 = Op(
    "atan2",
    math.atan2,
    lambda y, x, out: x / (x**2 + y**2),
    lambda y, x, out: -y / (x**2 + y**2),
    doc="atan2(y, x) is the angle of the point (x, y), from -pi to pi.",
)


def _clip(x: float, low: float, high: float) -> float:
    if low > high:
        raise ValueError("low must not be above high")
    return min(max(x, low), high)


clip = Op(
    "clip",
    _clip,
    lambda x, low, high, out: wins(x, low) - wins(x, high),
    lambda x, low, high, out: wins(low, x),
    lambda x, low, high, out: wins(x, high),
    doc="clip(x, low, high) is x, held between low and high. At a bound, the slope is shared.",
)
bell = Op(
    "bell", lambda x: 2 / math.sqrt(math.pi) * math.exp(-x * x), lambda x, out: -2 * (x * out)
)
polygamma = Op("polygamma", gamma.polygamma, flat, lambda n, x, out: polygamma(n + 1, x))


# Slopes whose textbook formulas fail somewhere. Each is replaced by an equal, careful one, which
# is an operation of its own where its own slope needs care too.


def _sigmoid_slope(x: float) -> float:
    # The textbook's out * (1 - out) is 0 from x = 37.
    return 0.5 / (1.0 + math.cosh(x)) if abs(x) < 700.0 else math.exp(-abs(x))


def _tanh_slope(x: float) -> float:
    # 1 / cosh(x)**2. The textbook's 1 - out**2 is 0 from x = 19.1.
    sech = 1.0 / math.cosh(x) if abs(x) < 700.0 else 0.0
    return sech * sech


def _power_term(c: float, a: float, b: float, k: float) -> float:
    # c * a**b * log(a)**k. Every derivative of a**b is a sum of such terms, and at a = 0
    # they have limits that the plain formula, 0 * infinity, would miss.
    if c == 0 or (a == 0 and b > 0):
        return 0.0
    return c * math.pow(a, b) * (math.pow(math.log(a), k) if k else 1.0)


def _power_by_base(a: Any, b: Any, out: Any) -> Any:
    if type(b) is float:  # a constant, so this test is the same for every input
        return b * a ** (b - 1) if b else 0.0
    return power_term(b, a, b - 1, 0.0)


sigmoid_slope = Op("sigmoid_slope", _sigmoid_slope, lambda x, out: -tanh(x / 2) * out)
tanh_slope = Op("tanh_slope", _tanh_slope, lambda x, out: -2 * tanh(x) * out)
# x**2 would raise from 1e154, where the slope just rounds to 0.
atan_slope = Op("atan_slope", lambda x: 1 / (1 + x * x), lambda x, out: -2 * (x * out) * out)
# 1 - x**2 loses its digits near 1.
one_minus_square = Op("one_minus_square", lambda x: (1 - x) * (1 + x), lambda x, out: -2 * x)
# a / hypot(a, b). The quotient rule would subtract two equal numbers when a is much the larger.
hypot_slope = Op(
    "hypot_slope",
    lambda a, b: a / math.hypot(a, b),
    lambda a, b, out: hypot_slope(b, a) / hypot(a, b) * hypot_slope(b, a),
    lambda a, b, out: -out / hypot(a, b) * hypot_slope(b, a),
)
power_term = Op(
    "power_term",
    _power_term,
    lambda c, a, b, k, out: power_term(1.0, a, b, k),
    lambda c, a, b, k, out: power_term(c * b, a, b - 1, k) + power_term(c * k, a, b - 1, k - 1),
    lambda c, a, b, k, out: power_term(c, a, b, k + 1),
    flat,  # k is always a constant
)

ops.POW.partials = (_power_by_base, lambda a, b, out: power_term(1.0, a, b, 1.0))
ops.atan.partials = (lambda x, out: atan_slope(x),)
tanh.partials = (lambda x, out: tanh_slope(x),)
sigmoid.partials = (lambda x, out: sigmoid_slope(x),)
asin.partials = (lambda x, out: 1 / sqrt(one_minus_square(x)),)
acos.partials = (lambda x, out: -1 / sqrt(one_minus_square(x)),)
atanh.partials = (lambda x, out: 1 / one_minus_square(x),)
acosh.partials = (lambda x, out: 1 / sqrt(x - 1) / sqrt(x + 1),)
hypot.partials = (lambda a, b, out: hypot_slope(a, b), lambda a, b, out: hypot_slope(b, a))
atan2.partials = (
    lambda y, x, out: hypot_slope(x, y) / hypot(x, y),
    lambda y, x, out: -hypot_slope(y, x) / hypot(x, y),
)


# Where a result stays constant as input number i moves a little, so that even an infinite slope
# on that path does no harm. x has the inputs' numbers. A plain number's source is None.


def _is_plain_zero(i: int, x: Any, sources: Any) -> Any:
    return sources[i] is None and x[i] == 0


def _dot_is_flat(i: int, x: Any, sources: Any) -> Any:
    n = len(x) // 2
    return i < 2 * n and _is_plain_zero((i + n) % (2 * n), x, sources)


def _clip_is_flat(i: int, x: Any, sources: Any) -> Any:
    return (x[0] < x[1] or x[0] > x[2]) if i == 0 else x[0] > x[1] if i == 1 else x[0] < x[2]


ops.relu.is_flat = lambda i, x, sources: x[0] < 0
ops.maximum.is_flat = lambda i, x, sources: x[i] < x[1 - i]
ops.minimum.is_flat = lambda i, x, sources: x[i] > x[1 - i]
ops.where.is_flat = lambda i, x, sources: i != (1 if x[0] else 2)
ops.MUL.is_flat = lambda i, x, sources: _is_plain_zero(1 - i, x, sources)
ops.DIV.is_flat = lambda i, x, sources: _is_plain_zero(0, x, sources)
ops.POW.is_flat = lambda i, x, sources: _is_plain_zero(1, x, sources)
ops.DOT.is_flat = _dot_is_flat
clip.is_flat = _clip_is_flat
