"""What a comparison gives when we cannot tell whether its number is Python's or NumPy's.

After `v = np.array([a, b])`, the one object is both `a`, which is Python's, and `v[0]`, which is
NumPy's. The two kinds of truth mostly agree. They differ in `~`, and in the sum of two truths, so
we refuse those. NumPy does not subtract truths at all, so a program that does means Python's.
"""

import operator
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from ..arrays import EITHER, NUMPYS
from ..engine import Value

_NUMPYS_TRUTHS = np.False_, np.True_


def truth_of_kind(kind: int, answer: bool) -> Any:
    """Return the answer to a comparison of a number that is, or may be, NumPy's."""
    return _NUMPYS_TRUTHS[answer] if kind == NUMPYS else AmbiguousTruth(answer)


class AmbiguousTruth:
    """A truth that may be Python's bool or NumPy's.

    It is no int, and has no `__index__`: NumPy would then take it for a place, and not for a mask.
    """

    _kind = EITHER  # its product with a Value is as ambiguous

    def __init__(self, answer: bool) -> None:
        self.answer = answer

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.answer, dtype)

    # fmt: off
    def __bool__(self) -> bool: return self.answer
    def __int__(self) -> int: return int(self.answer)
    def __float__(self) -> float: return float(self.answer)
    def __hash__(self) -> int: return hash(self.answer)
    def __repr__(self) -> str: return repr(self.answer)
    def __neg__(self) -> int: return -self.answer
    def __invert__(self) -> NoReturn: _refuse("~")

    def __add__(self, other: Any) -> Any: return _combine(operator.add, self, other)
    def __sub__(self, other: Any) -> Any: return _combine(operator.sub, self, other)
    def __rsub__(self, other: Any) -> Any: return _combine(operator.sub, other, self)
    def __mul__(self, other: Any) -> Any: return _combine(operator.mul, self, other)
    def __and__(self, other: Any) -> Any: return _combine(operator.and_, self, other)
    def __or__(self, other: Any) -> Any: return _combine(operator.or_, self, other)
    def __xor__(self, other: Any) -> Any: return _combine(operator.xor, self, other)
    def __truediv__(self, other: Any) -> Any: return _combine(operator.truediv, self, other)
    def __rpow__(self, other: Any) -> Any: return _combine(operator.pow, other, self)
    def __lt__(self, other: Any) -> Any: return _combine(operator.lt, self, other)
    def __gt__(self, other: Any) -> Any: return _combine(operator.gt, self, other)
    def __eq__(self, other: Any) -> Any: return _combine(operator.eq, self, other)
    def __ne__(self, other: Any) -> Any: return _combine(operator.ne, self, other)
    # fmt: on

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__


Real.register(AmbiguousTruth)  # as bool is, so that our operations take it for 0 or 1


def _combine(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """Do what Python does with a bool. Where NumPy would give a truth, that is ambiguous too."""
    if isinstance(b, Value):
        return NotImplemented  # Python then asks the Value, which passes our kind on
    are_truths = {type(a), type(b)} <= {bool, AmbiguousTruth}
    if are_truths and operation is operator.add:
        _refuse("+")
    result = operation(*[x.answer if type(x) is AmbiguousTruth else x for x in (a, b)])
    is_truth = type(result) is bool or (are_truths and operation is operator.mul)
    return AmbiguousTruth(bool(result)) if is_truth else result


def _refuse(symbol: str) -> NoReturn:
    raise TypeError(
        f"{symbol} means one thing for Python's bools and another for NumPy's, and this comparison "
        "could be either, since NumPy has had its Value without asking us, as in np.array([a, b]) "
        "or np.sum([a, b]). Write `not a > 0`, `(a > 0) | (b > 0)` or `int(a > 0) + int(b > 0)`, "
        "or join the Values with np.stack"
    )
