"""Telling an array from a number, and making one. NumPy is imported only once one was passed in."""

from functools import cache
from importlib import import_module
from typing import Any


def is_array(thing: object) -> bool:
    """Say whether this is an array of NumPy, PyTorch, JAX or pandas, and not a NumPy scalar."""
    is_sized = hasattr(thing, "__array__") and hasattr(thing, "__len__") and hasattr(thing, "shape")
    return is_sized and not isinstance(thing, str | bytes | type)


def to_array(entries: list[Any], shape: tuple[int, ...]) -> Any:
    """Make a NumPy array: of plain numbers if the entries are, else of objects."""
    import numpy as np

    kinds = set(map(type, entries))
    dtype: Any = float if kinds <= {float, int} else object
    array = np.fromiter(entries, type(entries[0]) if kinds in ({int}, {bool}) else dtype)
    if any(hasattr(kind, "apply_op") for kind in kinds):
        array = array.view(numpy_protocols().ValueArray)
    return array.reshape(shape)


@cache
def numpy_protocols() -> Any:
    """Load the module that runs NumPy's functions on `Value`s."""
    return import_module("...transforms.numpy_protocols", __name__)
