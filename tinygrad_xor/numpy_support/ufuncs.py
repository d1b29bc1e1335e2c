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
from ..operation import Op
from ..ops import POW, exp, log, log1p, normal_cdf, power_term, sigmoid, softplus, where

Rules = dict[str, Callable[..., Any]]
LN2 = math.log(2)


def is_finite(x: Any) -> bool:
    return hasattr(x, "apply_op") or math.isfinite(x)


def _is_infinite(x: Any) -> bool:
    return type(x) is float and math.isinf(x)


def _choice(op: Op, beats: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Return `maximum` or `minimum`, made to take inf, and to add no node for a clear winner."""

    def choose(a: Any, b: Any) -> Any:
        x, y = a.data if type(a) is Value else a, b.data if type(b) is Value else b
        if x is not a and beats(x, y) is True:  # under jit it is a stand-in, and we do not branch
            return a
        if y is not b and beats(y, x) is True:
            return b
        if _is_infinite(x) or _is_infinite(y):
            return op.forward(a, b)
        return op(a, b) if x is a and y is b else _binary(op, a, b)

    return choose


def _clip(x: Any, low: Any, high: Any) -> Any:
    if (number_of(low) != number_of(high)) is True:
        return minimum(maximum(x, low), high)
    return special.clip(x, low, high)  # it has no slope between equal bounds


def _sign(x: Any) -> Any:
    return 0 * x + (1 * (x > 0) - (x < 0))  # 0 * x makes it a Value, if x is one


def _round_to_even(x: Any) -> Any:
    below = x // 1
    return below + (x - below > 0.5) + (x - below == 0.5) * (below % 2)


maximum, minimum = _choice(ops.maximum, operator.gt), _choice(ops.minimum, operator.lt)

# fmt: off
# For these, NumPy's own loop over objects calls the same operator.
OPERATORS: Rules = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "divide": operator.truediv, "floor_divide": operator.floordiv, "remainder": operator.mod,
    "power": operator.pow, "negative": operator.neg, "positive": operator.pos,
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
    "isfinite": is_finite, "isinf": _is_infinite,
    "isnan": lambda x: not (is_finite(x) or _is_infinite(x)),
}

FUNCTIONS: Rules = {
    "arcsin": special.asin, "arccos": special.acos, "arctan": ops.atan,
    "arcsinh": special.asinh, "arccosh": special.acosh, "arctanh": special.atanh, "arctan2": atan2,
    "maximum": maximum, "minimum": minimum, "fmax": maximum, "fmin": minimum, "clip": _clip,
    "fabs": abs, "conjugate": operator.pos, "float_power": POW, "logaddexp": LOGSUMEXP,
    "sign": _sign, "rint": _round_to_even,
    "floor":      lambda x: x // 1,
    "ceil":       lambda x: -(-x // 1),
    "trunc":      lambda x: _sign(x) * (abs(x) // 1),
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
    "logit":     lambda p: log(p / (1 - p)),
    "log_expit": lambda x: -softplus(-x),
    "psi":       lambda x: polygamma(0.0, x),
    "gamma":     lambda x: exp(lgamma(x)) * where((x < 0) & (x % 2 > 1), -1.0, 1.0),
    "betaln":    lambda a, b: lgamma(a) + lgamma(b) - lgamma(a + b),
    "xlogy":     lambda x, y: power_term(x, y, 0.0, 1.0),  # x * log(y), and 0 if x is 0
    "xlog1py":   lambda x, y: x * log1p(y),
    "entr":      lambda x: -power_term(x, x, 0.0, 1.0),
}
# fmt: on
