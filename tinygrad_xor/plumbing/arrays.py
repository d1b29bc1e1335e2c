"""Telling an array from a number, and making one. NumPy is imported only once one was passed in."""

from typing import Any


def is_array(thing: object) -> bool:
    """Say whether this is an array of NumPy, PyTorch, JAX or pandas, and not a NumPy scalar."""
    is_sized = hasattr(thing, "__array__") and hasattr(thing, "__len__") and hasattr(thing, "shape")
    return is_sized and not isinstance(thing, str | bytes | type)


def to_array(entries: list[Any], shape: tuple[int, ...]) -> Any:
    """Make a NumPy array: of plain numbers if the entries are, else of objects."""
    import numpy as np

    kinds = set(map(type, entries))
    dtype: Any = (
        kinds.pop() if kinds in ({int}, {bool}) else float if kinds <= {float, int} else object
    )
    return np.fromiter(entries, dtype, len(entries)).reshape(shape)
