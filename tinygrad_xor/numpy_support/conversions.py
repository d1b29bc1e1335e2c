"""Handing a number from Python to NumPy, or back.

On plain numbers, `np.stack([x])[0]` is NumPy's number, while x is still Python's. The two compare
differently, as `protocols.py` explains. So a `Value` that changes hands is copied, by a node that
only passes its number and its slope on. A leaf is never copied: its owner may set its `.data`.
"""

from contextvars import ContextVar
from typing import Any

from ..engine import Value
from ..ops import IDENTITY

# Whether some `Value`s stand for the plain numbers that a function was called with
is_differentiating = ContextVar("is_differentiating", default=False)


def for_numpy(x: Any) -> Any:
    """Return something that may become NumPy's, without any effect on x or on what it lists."""
    if type(x) is list or type(x) is tuple:
        return type(x)(map(for_numpy, x))
    if isinstance(x, Value) and x.op and not x._is_numpys:
        return IDENTITY(x)
    return x


def for_python(x: Any) -> Any:
    """Return an entry of an array as Python's number, as `tolist` does."""
    # Outside a transform there is no plain number to agree with, and the entry's .grad may be read.
    if isinstance(x, Value) and x._is_numpys and is_differentiating.get():
        return IDENTITY(x)
    return x
