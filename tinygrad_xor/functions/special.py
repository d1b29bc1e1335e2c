"""The rarer functions of the table. Entries have the form that `ops.py` explains."""

import math
import operator
from typing import Any

from ..operation import Op, flat
from ..ops import exp, sqrt, wins
from . import gamma

# fmt: off
MOD = Op("mod", operator.mod, lambda a, b, out: 1.0, lambda a, b, out: -(a // b), symbol="%")
FLOORDIV = Op("floordiv", operator.floordiv, flat, flat, symbol="//")

expm1 = Op("expm1", math.expm1, lambda x, out: exp(x),      doc="exp(x) - 1, accurate near 0.")
log2  = Op("log2",  math.log2,  lambda x, out: 1 / math.log(2) / x,  doc="The logarithm to base 2.")
log10 = Op("log10", math.log10, lambda x, out: 1 / math.log(10) / x, doc="The common logarithm.")

sinh  = Op("sinh",  math.sinh,  lambda x, out: cosh(x),           doc="The hyperbolic sine.")
cosh  = Op("cosh",  math.cosh,  lambda x, out: sinh(x),           doc="The hyperbolic cosine.")

asinh = Op("asinh", math.asinh, lambda x, out: asinh_slope(x),    doc="The inverse of sinh.")
acosh = Op("acosh", math.acosh, lambda x, out: acosh_slope(x),    doc="The inverse of cosh.")
# In these slopes x**2 would overflow from 1e154, and 1 - x**2 would lose its digits near 1.
asinh_slope = Op("asinh_slope", lambda x: 1 / math.hypot(x, 1.0),
                 lambda x, out: -(x * out) * out * out, textbook=lambda x: 1 / sqrt(x**2 + 1))
acosh_slope = Op("acosh_slope", lambda x: 1 / math.sqrt(x - 1) / math.sqrt(x + 1),
                 lambda x, out: -(x * out) * out * out, textbook=lambda x: 1 / sqrt(x**2 - 1))
atanh = Op("atanh", math.atanh, lambda x, out: 1 / one_minus_square(x), doc="The inverse of tanh.")
asin  = Op("asin",  math.asin,  lambda x, out: 1 / sqrt(one_minus_square(x)),
           doc="The inverse of sin.")
acos  = Op("acos",  math.acos,  lambda x, out: -1 / sqrt(one_minus_square(x)),
           doc="The inverse of cos.")
one_minus_square = Op("one_minus_square", lambda x: (1 - x) * (1 + x), lambda x, out: -2 * x,
                      textbook=lambda x: 1 - x**2)

erf  = Op("erf",  math.erf,  lambda x, out: bell(x),  doc="The error function.")
erfc = Op("erfc", math.erfc, lambda x, out: -bell(x), doc="1 - erf(x), accurate for a large x.")
bell = Op("bell", lambda x: 2 / math.sqrt(math.pi) * math.exp(-x * x),
          lambda x, out: -2 * (x * out), textbook=lambda x: 2 / sqrt(math.pi) * exp(-(x**2)))

lgamma = Op("lgamma", gamma.log_gamma, lambda x, out: polygamma(0.0, x),
            doc="The logarithm of the absolute value of the gamma function.")
polygamma = Op("polygamma", gamma.polygamma, flat, lambda n, x, out: polygamma(n + 1, x))

hypot = Op("hypot", math.hypot,
           lambda a, b, out: hypot_slope(a, b), lambda a, b, out: hypot_slope(b, a),
           doc="hypot(a, b) is sqrt(a**2 + b**2), without overflow.")
atan2 = Op("atan2", math.atan2,
           lambda y, x, out: atan2_slope(x, y), lambda y, x, out: -atan2_slope(y, x),
           doc="atan2(y, x) is the angle of the point (x, y), from -pi to pi.")
atan2_slope = Op("atan2_slope", lambda a, b: a / math.hypot(a, b) / math.hypot(a, b),
                 lambda a, b, out: (atan2_slope(b, a) - out) * (atan2_slope(b, a) + out),
                 lambda a, b, out: -2 * out * atan2_slope(b, a),
                 textbook=lambda a, b: a / (a**2 + b**2))  # whose squares could overflow
# The quotient rule would subtract two equal numbers here, when a is much the larger.
hypot_slope = Op("hypot_slope", lambda a, b: a / math.hypot(a, b),
                 lambda a, b, out: hypot_slope(b, a) / hypot(a, b) * hypot_slope(b, a),
                 lambda a, b, out: -out / hypot(a, b) * hypot_slope(b, a),
                 textbook=lambda a, b: a / hypot(a, b))
# fmt: on


def _clip(x: float, low: float, high: float) -> float:
    if low > high:
        raise ValueError("low must not be above high")
    return min(max(x, low), high)


def _clip_is_flat(i: int, numbers: Any, sources: Any) -> Any:
    x, low, high = numbers
    if i == 0:
        return x < low or x > high
    return x > low if i == 1 else x < high  # a bound that x is clear of has no effect


clip = Op(
    "clip",
    _clip,
    lambda x, low, high, out: wins(x, low) - wins(x, high),
    lambda x, low, high, out: wins(low, x),
    lambda x, low, high, out: wins(x, high),
    flat_if=_clip_is_flat,
    doc="clip(x, low, high) is x, held between low and high. At a bound, the slope is shared.",
)
