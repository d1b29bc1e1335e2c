"""Handing a number from Python to NumPy, or back.

On plain numbers, `np.stack([x])[0]` is NumPy's number, while x is still Python's. The two compare
differently, as `protocols.py` explains. So a `Value` that changes hands is copied, by a node that
only passes its number and its slope on. A leaf is never copied: its owner may set its `.data`.
"""

from contextvars import ContextVar
from typing import Any

from ..arrays import NUMPYS, PYTHONS
from ..engine import Value
from ..ops import IDENTITY

# Whether some `Value`s stand for the plain numbers that a function was called with
is_differentiating = ContextVar("is_differentiating", default=False)


def for_numpy(x: Any) -> Any:
    """Return x, or what it lists, as NumPy's numbers. x itself stays as it is."""
    if type(x) is list or type(x) is tuple:
        return type(x)(map(for_numpy, x))
    if isinstance(x, Value) and x.op and x._kind == PYTHONS:
        return _copy(x, NUMPYS)
    return x


def for_python(x: Any, kind: int = PYTHONS) -> Any:
    """Return an entry as Python's number, as `tolist` does. `kind` is EITHER if that is unsure."""
    # Outside a transform there is no plain number to agree with, and the entry's .grad may be read.
    if isinstance(x, Value) and x.op and is_differentiating.get():
        return _copy(x, kind)
    return x


def _copy(x: Value, kind: int) -> Value:
    copy = IDENTITY(x)
    copy._kind = kind
    return copy
