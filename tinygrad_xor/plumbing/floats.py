"""The door through which numbers enter: past it, every number is a finite float."""

from collections.abc import Iterable, Mapping, Sequence, Set
from math import isfinite
from numbers import Complex, Number, Real
from typing import Any


def finite(number: Any) -> float:
    """Return any finite real number as a float, and refuse all else."""
    if (type(number) is float or type(number) is int) and isfinite(number):
        return float(number)
    if type(number) is not float:
        if getattr(number, "ndim", None) == 0 and not is_time(number):  # NumPy's or PyTorch's
            number = number.tolist()
        is_decimal = isinstance(number, Number) and not isinstance(number, Complex)
        is_decimal = is_decimal and not hasattr(number, "apply_op")  # a Value is a Number too
        if not (isinstance(number, Real) or is_decimal) or is_time(number):
            raise TypeError(f"expected a real number, got {describe(number)}")
    if not isfinite(checked := float(number)):
        raise ValueError(f"expected a finite number, got {number}")
    return checked


def is_time(thing: object) -> bool:
    """Say whether this holds NumPy's dates or durations, which would pass for counts of ticks."""
    return getattr(getattr(thing, "dtype", None), "kind", None) in ("M", "m")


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


def is_real(thing: object) -> bool:
    """Say whether this is a real number of any type, finite or not."""
    try:
        finite(thing)
    except (ValueError, OverflowError):
        pass
    except TypeError:
        return False
    return True


def assign(values: Sequence[Any], numbers: Sequence[float]) -> None:
    """Set the `.data` of all the values to these floats or, even on Ctrl-C, of none."""
    if not (isfinite(sum(numbers)) or all(map(isfinite, numbers))):  # the sum is the quick test
        raise OverflowError("a weight would be too large for a float")
    try:
        for value, number in zip(values, numbers):
            value.data = number
    except KeyboardInterrupt:
        assign(values, numbers)
        raise
