"""Checks on the numbers that users pass in. Past these, every number is a finite float."""

from collections.abc import Iterable, Mapping, Sequence, Set
from math import isfinite
from numbers import Complex, Number, Real
from typing import Any

LONGEST_SHOWN = 60  # characters of a wrong argument, in an error message


def finite(number: Any) -> float:
    """Return any finite real number as a float, and refuse all else."""
    if (type(number) is float or type(number) is int) and isfinite(number):
        return float(number)
    if not is_real(number):
        raise TypeError(f"expected a real number, got {describe(number)}")
    if hasattr(number, "tolist"):  # PyTorch's float() warns if the tensor has a gradient
        number = number.tolist()
    checked = float(number)
    if not isfinite(checked):
        raise ValueError(f"expected a finite number, got {number}")
    return checked


def is_real(thing: Any) -> bool:
    """Say whether this is a real number of any type, finite or not."""
    if type(thing) is float or type(thing) is int:
        return True
    if is_time(thing):
        return False
    if getattr(thing, "ndim", None) == 0:  # a single number of NumPy, PyTorch or JAX
        thing = thing.tolist()
    is_decimal = isinstance(thing, Number) and not isinstance(thing, Complex)
    return isinstance(thing, Real) or (is_decimal and not hasattr(thing, "apply_op"))


def is_time(thing: object) -> bool:
    """Say whether this holds NumPy's dates or durations, which would pass for counts of ticks."""
    dtype = getattr(thing, "dtype", None)
    return getattr(dtype, "kind", None) in ("M", "m")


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
    listed = as_list(items)
    return [items] if listed is None else listed


def describe(thing: object) -> str:
    """Name a wrong argument for an error message, briefly."""
    text = repr(thing)
    if len(text) > LONGEST_SHOWN:
        text = text[: LONGEST_SHOWN - len("...")] + "..."
    return f"{text} (type {type(thing).__name__})"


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
