"""The arrays that hold `Value`s, and how operands and results pass between them and NumPy.

NumPy calls `dispatch.py` for anything that is done with one of these. There we take the operands
out with `plain`, let NumPy work on ordinary arrays of objects, and wrap the result by `from_numpy`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..arrays import EITHER, NUMPYS, numpy_module
from ..engine import Value, number_of
from ..functions.methods import Methods
from .conversions import for_numpy, for_python
from .truths import AmbiguousTruth
from .ufuncs import is_nan

Array = np.ndarray[Any, Any]

# What `&`, `|` and `~` mean for truths
LOGIC = {np.bitwise_and: np.logical_and, np.bitwise_or: np.logical_or, np.invert: np.logical_not}
_TRUTH_TYPES = {bool, np.bool_, AmbiguousTruth}
_get_item = np.ndarray.__getitem__


def refusing_nan(order: Callable[..., Any]) -> Callable[..., Any]:
    """Guard a function that puts entries in order. It compares objects, and so misplaces nan."""

    def guarded(*args: Any, **options: Any) -> Any:
        operands = [*args, *options.values()]
        if any(is_nan(entry) for x in operands for entry in np.ravel(plain(x))):
            raise ValueError(
                "Values cannot be put in order together with nan: "
                "leave those entries out first, as x[~np.isnan(x)] does"
            )
        return order(*args, **options)

    return guarded


class ValueArray(Array):
    """An array of `Value`s, among which there may be plain numbers."""

    __array_ufunc__ = Methods.__array_ufunc__  # as for a single Value
    __array_function__ = Methods.__array_function__  # type: ignore[assignment]
    __array_priority__ = 1.0  # so that `matrix.dot(values)` is one too

    # np.sort, np.median, np.unique and their like all come down to these.
    sort = refusing_nan(np.ndarray.sort)
    argsort = refusing_nan(np.ndarray.argsort)
    partition = refusing_nan(np.ndarray.partition)
    argpartition = refusing_nan(np.ndarray.argpartition)
    searchsorted = refusing_nan(np.ndarray.searchsorted)
    argmax = refusing_nan(np.ndarray.argmax)
    argmin = refusing_nan(np.ndarray.argmin)

    def __getitem__(self, index: Any) -> Any:
        entry = _get_item(self, index)
        is_usual = type(entry) is Value and entry._kind == NUMPYS
        return entry if is_usual else entries_from_numpy(entry)

    def __setitem__(self, index: Any, entries: Any) -> None:
        super().__setitem__(index, for_numpy(entries))

    def tolist(self) -> Any:
        return _each(for_python, self).tolist()

    def item(self, *index: Any) -> Any:
        return for_python(super().item(*index))

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        if np.dtype(dtype) == np.float64:  # which the entries stand for already
            return self.copy() if options.get("copy", True) else self
        if np.dtype(dtype) == object:  # that makes Python's floats, unless it was `x.dtype`
            return _each(partial(for_python, kind=EITHER), self).view(ValueArray)
        is_whole = np.dtype(dtype).kind in "iu"  # whole numbers have no slope to lose
        entries = _each(number_of, self) if is_whole else self
        return from_numpy(np.asarray(entries).astype(dtype, *args, **options))


class Mask(NDArrayOperatorsMixin):
    """The result of comparing arrays under jit.

    Reading an entry is a branch, so the trace would hold for one pattern alone. `np.where`, logic
    and arithmetic with `Value`s need not read them. For all else, this turns into an array of bool.
    """

    __class__ = np.ndarray  # type: ignore[assignment]  # isinstance answers as without jit
    __array_function__ = Methods.__array_function__

    def __init__(self, entries: Array) -> None:
        self.entries = entries
        self.shape = entries.shape
        self.ndim = entries.ndim
        self.dtype = np.dtype(bool)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if dtype != np.dtype(object):
            self.entries = self.entries.astype(bool, copy=False)
        return self.entries.astype(dtype or bool, copy=bool(copy))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        has_values = any(isinstance(x, ValueArray | Value) for x in inputs)
        is_logic = ufunc in LOGIC or ufunc in LOGIC.values()
        are_truths = all(getattr(x, "dtype", None) == np.bool_ for x in inputs)
        if not options and (has_values or (is_logic and are_truths)):
            for_objects = LOGIC.get(ufunc, ufunc)
            return numpy_module("dispatch").call_ufunc(self, for_objects, method, *inputs)
        options = {name: _read(option) for name, option in options.items()}
        return getattr(ufunc, method)(*_read(inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(_read(self), name)

    # fmt: off
    def __len__(self) -> int: return len(self.entries)
    def __bool__(self) -> bool: return bool(_read(self))
    def __getitem__(self, index: Any) -> Any: return _read(self)[index]
    def __setitem__(self, index: Any, truth: Any) -> None: _read(self)[index] = truth
    # fmt: on


def _read(x: Any) -> Any:
    """Turn a `Mask`, or each one in a tuple, into an array of bool."""
    if type(x) is tuple:
        return tuple(map(_read, x))
    return x.__array__() if type(x) is Mask else x


def as_mask(truths: Any) -> Any:
    """Give the result of a comparison the type that it has for floats, or else make it a `Mask`."""
    if type(truths) in _TRUTH_TYPES:
        return np.bool_(truths)
    if type(truths) is not np.ndarray or truths.dtype == bool:
        return truths
    are_known = set(map(type, truths.flat)) <= _TRUTH_TYPES
    return truths.astype(bool) if are_known else Mask(truths)


# On the way to NumPy, and back


def plain(x: Any) -> Any:
    """Return an operand in a form that NumPy does not hand back to us."""
    kind = type(x)
    if kind is np.ndarray or kind is float:
        return x
    if kind is ValueArray or kind is Mask:
        return np.asarray(x, dtype=object)
    if isinstance(x, Methods):  # np.asarray would make the kind of x ambiguous
        return np.fromiter([x], object).reshape(())
    if kind.__name__ in ("MaskedArray", "matrix"):  # their operators have rules of their own
        raise TypeError(f"a {kind.__name__} is not supported with Values: use a plain np.array")
    return for_numpy(x)


def as_objects(x: Any) -> Array:
    """Return any operand as a plain array of objects."""
    return np.asarray(plain(x), dtype=object)


def from_numpy(result: Any, since: float = inf) -> Any:
    """Make what NumPy found into NumPy's numbers, and an array of objects into a `ValueArray`.

    `since` is when NumPy began, on the engine's clock. An older `Value` was only passed along, and
    may still have a name on Python's side.
    """
    if isinstance(result, Value):
        result._leave_python(NUMPYS if result.born >= since else EITHER)
    elif type(result) is float:
        return np.float64(result)
    elif type(result) is list or type(result) is tuple:
        return type(result)([from_numpy(part, since) for part in result])
    elif type(result) is np.ndarray and result.dtype.hasobject:
        for entry in result.flat:
            if type(entry) is Value and entry._kind != NUMPYS:
                from_numpy(entry, since)
        return result.view(ValueArray)
    return result


def entries_from_numpy(result: Any, since: float = inf) -> Any:
    """Like `from_numpy`, where an int is no size or axis but an entry, as np.zeros_like makes."""
    return np.int64(result) if type(result) is int else from_numpy(result, since)


def _each(function: Callable[[Any], Any], array: Array) -> Array:
    """Return a plain array of objects, with the function's result for each entry."""
    return np.fromiter(map(function, array.flat), object).reshape(array.shape)
