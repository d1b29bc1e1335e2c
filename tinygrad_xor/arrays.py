"""Making an array of results. NumPy is imported only once the user has passed an array in."""

from functools import cache
from importlib import import_module
from typing import Any


def to_array(entries: list[Any], shape: tuple[int, ...]) -> Any:
    """Make a NumPy array: of plain numbers if the entries are, else of objects."""
    import numpy as np

    kinds = set(map(type, entries))
    dtype: Any = float if kinds <= {float, int} else object
    array = np.fromiter(entries, type(entries[0]) if kinds in ({int}, {bool}) else dtype)
    if any(hasattr(kind, "apply_op") for kind in kinds):
        array = array.view(numpy_dispatch().ValueArray)
    return array.reshape(shape)


@cache
def numpy_dispatch() -> Any:
    """Load the module that runs NumPy's functions on `Value`s."""
    return import_module(".numpy_support.dispatch", __package__)
