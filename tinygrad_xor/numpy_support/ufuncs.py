"""What each ufunc of NumPy and SciPy does to single numbers, in terms of our own operations.

A ufunc that has the name of an entry in the table of operations is that entry, and is not listed.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from .. import ops
from ..engine import Value, _binary, number_of
from ..functions import special
from ..functions.special import atan2, lgamma, polygamma
from ..lists import LOGSUMEXP
from ..operation import Op, Rule
from ..ops import POW, exp, log, log1p, normal_cdf, power_term, sigmoid, softplus, where
from .conversions import for_numpy

Rules = dict[str, Rule]
LN2 = math.log(2)
STIRLING_FROM = 1000.0  # from half of this, two terms of Stirling's series give 13 digits


def is_finite(x: Any) -> bool:
    return hasattr(x, "apply_op") or math.isfinite(x)  # a Value always is


def is_nan(x: Any) -> bool:
    return issubclass(type(x), float) and math.isnan(x)


def _is_infinite(x: Any) -> bool:
    return issubclass(type(x), float) and math.isinf(x)


def _choice(op: Op, beats: Callable[[Any, Any], Any]) -> Rule:
    """Return `maximum` or `minimum`, made to take inf, and to add no node for a clear winner."""

    def choose(a: Any, b: Any) -> Any:
        a_is_value = type(a) is Value
        b_is_value = type(b) is Value
        x = a.data if a_is_value else a
        y = b.data if b_is_value else b
        # Under jit, a comparison gives a stand-in and not True. So it makes no branch here.
        if a_is_value and beats(x, y) is True:
            return for_numpy(a)
        if b_is_value and beats(y, x) is True:
            return for_numpy(b)
        if _is_infinite(a) or _is_infinite(b):
            return for_numpy(op.forward(a, b))
        return _binary(op, a, b) if a_is_value or b_is_value else op(a, b)

    return choose


maximum = _choice(ops.maximum, operator.gt)
minimum = _choice(ops.minimum, operator.lt)


def _ignoring_nan(choose: Rule) -> Rule:
    """Return `fmax` for `maximum`, or `fmin` for `minimum`."""

    def choose_a_number(a: Any, b: Any) -> Any:
        if is_nan(a) or is_nan(b):
            return for_numpy(b if is_nan(a) else a)
        return choose(a, b)

    return choose_a_number


def _clip(x: Any, low: Any, high: Any) -> Any:
    bounds_differ = number_of(low) != number_of(high)
    if bounds_differ is True:  # and not a stand-in of jit's
        return minimum(maximum(x, low), high)
    return special.clip(x, low, high)  # it has no slope between equal bounds


def _floor(x: Any) -> Any:
    return special.FLOORDIV(x, 1)  # this refuses a plain inf, of which x // 1 would make nan


def _sign(x: Any) -> Any:
    zero = ops.MUL(0, x)  # it makes the result a Value, if x is one
    return zero + (1 * (x > 0) - (x < 0))


def _round_to_even(x: Any) -> Any:
    below = _floor(x)
    fraction = x - below
    return below + (fraction > 0.5) + (fraction == 0.5) * (below % 2)


def _log_beta(a: Any, b: Any) -> Any:
    total = a + b
    if total < STIRLING_FROM:
        return lgamma(a) + lgamma(b) - lgamma(total)
    # lgamma(large) and lgamma(total) may agree in all their digits. So we write Stirling's series
    # for each, lgamma(x) = (x - 1/2) log(x) - x + 1 / (12 x) + ..., and subtract term by term.
    small, large = sorted([a, b])
    logarithms = (large - 0.5) * log1p(small / large) + small * log(total)
    return lgamma(small) - logarithms + small + small / large / total / 12


def _xlog1py(x: Any, y: Any) -> Any:
    """Return x * log1p(y), which is 0 for a plain x of 0, even where log1p(y) is not finite."""
    return x * log1p(y if isinstance(x, Value) else y * (x != 0))


# fmt: off
# For these, NumPy's own loop over objects calls the same operator. +x would be x itself.
OPERATORS: Rules = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "divide": operator.truediv, "floor_divide": operator.floordiv, "remainder": operator.mod,
    "power": operator.pow, "negative": operator.neg, "positive": for_numpy,
    "absolute": operator.abs,
}

# These give True or False. They use & and |, since under jit `and` and `or` would be branches.
PREDICATES: Rules = {
    "less": operator.lt, "less_equal": operator.le, "equal": operator.eq,
    "greater": operator.gt, "greater_equal": operator.ge, "not_equal": operator.ne,
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or":  lambda a, b: (a != 0) | (b != 0),
    "logical_xor": lambda a, b: (a != 0) != (b != 0),
    "logical_not": lambda x: x == 0,
    "isfinite": is_finite, "isinf": _is_infinite, "isnan": is_nan,
}

FUNCTIONS: Rules = {
    "arcsin": special.asin, "arccos": special.acos, "arctan": ops.atan,
    "arcsinh": special.asinh, "arccosh": special.acosh, "arctanh": special.atanh, "arctan2": atan2,
    "maximum": maximum, "minimum": minimum, "clip": _clip,
    "fmax": _ignoring_nan(maximum), "fmin": _ignoring_nan(minimum),
    "fabs": abs, "conjugate": for_numpy, "float_power": POW, "logaddexp": LOGSUMEXP,
    "sign": _sign, "rint": _round_to_even, "floor": _floor,
    "ceil":       lambda x: -_floor(-x),
    "trunc":      lambda x: _sign(x) * _floor(abs(x)),
    "fmod":       lambda a, b: where(a < 0, -(-a % abs(b)), a % abs(b)),
    "copysign":   lambda a, b: abs(a) * _sign(atan2(b, -1.0)),  # the angle tells -0.0 from 0.0
    "heaviside":  lambda x, at_zero: where(x, x > 0, at_zero),
    "square":     lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "cbrt":       lambda x: _sign(x) * abs(x) ** (1 / 3),
    "exp2":       lambda x: 2.0**x,
    "logaddexp2": lambda a, b: LOGSUMEXP(a * LN2, b * LN2) / LN2,
    **dict.fromkeys(["deg2rad", "radians"], lambda x: x * (math.pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda x: x * (180 / math.pi)),

    # From scipy.special
    "expit": sigmoid, "gammaln": lgamma, "ndtr": normal_cdf,
    "betaln": _log_beta, "xlog1py": _xlog1py,
    "logit":     lambda p: log(p / (1 - p)),
    "log_expit": lambda x: -softplus(-x),
    "psi":       lambda x: polygamma(0.0, x),
    "gamma":     lambda x: exp(lgamma(x)) * where((x < 0) & (x % 2 > 1), -1.0, 1.0),
    "xlogy":     lambda x, y: power_term(x, y, 0.0, 1.0),  # x * log(y), and 0 if x is 0
    "entr":      lambda x: -power_term(x, x, 0.0, 1.0),
}
# fmt: on
