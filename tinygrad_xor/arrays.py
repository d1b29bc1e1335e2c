"""What the core knows of NumPy. It is imported only once the user has passed an array in."""

from functools import cache
from importlib import import_module
from typing import Any


def is_numpys(number: object) -> bool:
    """Say whether this is a number of NumPy's, or a `Value` that stands for one."""
    return getattr(number, "_is_numpys", False) or type(number).__module__ == "numpy"


def to_array(entries: list[Any], shape: tuple[int, ...]) -> Any:
    """Make a NumPy array: of plain numbers if the entries are, else of objects."""
    import numpy as np

    kinds = set(map(type, entries))
    dtype: type = float if kinds <= {float, int} else object
    if kinds in ({int}, {bool}):
        [dtype] = kinds
    array: Any = np.fromiter(entries, dtype).reshape(shape)
    if any(hasattr(kind, "apply_op") for kind in kinds):
        return numpy_module("containers").from_numpy(array)
    return array


@cache
def numpy_module(module: str) -> Any:
    """Load one of the modules that run NumPy code on `Value`s."""
    return import_module(f".numpy_support.{module}", __package__)
