"""The door through which numbers enter: past it, every number is a finite float."""

from collections.abc import Iterable, Mapping, Set
from math import isfinite
from numbers import Complex, Number, Real
from typing import Any


def finite(number: Any) -> float:
    """Return any finite real number as a float, and refuse all else."""
    if type(number) is not float and type(number) is not int:
        if getattr(number, "ndim", None) == 0:  # a scalar of NumPy or PyTorch
            number = number.tolist()
        is_decimal = isinstance(number, Number) and not isinstance(number, Complex)
        if not (isinstance(number, Real) or is_decimal):
            raise TypeError(f"expected a real number, got {describe(number)}")
    if not isfinite(number):
        raise ValueError(f"expected a finite number, got {number}")
    return float(number)


def as_list(items: Any) -> list[Any] | None:
    """Return the entries of a sequence, iterator, array or table; None for a single thing."""
    if type(items) is list:
        return items
    if hasattr(items, "to_numpy"):  # iterating a pandas frame would give its column names
        items = items.to_numpy()
    if hasattr(items, "tolist"):
        items = items.tolist()
    if isinstance(items, Iterable) and not isinstance(items, str | bytes | Mapping | Set):
        return list(items)
    return None


def entries(items: Any) -> list[Any]:
    """Like `as_list`, but a single thing counts as a list of one."""
    listed = items if type(items) is list else as_list(items)
    return [items] if listed is None else listed


def describe(thing: object) -> str:
    """Name a wrong argument for an error message, briefly."""
    text = repr(thing)
    return f"{text if len(text) <= 60 else text[:57] + '...'} (type {type(thing).__name__})"
