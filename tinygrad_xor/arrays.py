"""What the core knows of NumPy. It is imported only once the user has passed an array in."""

from functools import cache
from importlib import import_module
from typing import Any

# The kinds of plain number that a `Value` may stand for: see protocols.py. In arithmetic the later
# kind wins, and the bits are chosen so that `|` finds it.
PYTHONS = 0b00
NUMPYS = 0b01
EITHER = 0b11


def kind_of(number: object) -> int:
    """Say whose number this is, or for a `Value`, whose it stands for."""
    return NUMPYS if type(number).__module__ == "numpy" else getattr(number, "_kind", PYTHONS)


def to_array(entries: list[Any], shape: tuple[int, ...]) -> Any:
    """Make a NumPy array: of plain numbers if the entries are, else of objects.

    The `Value`s among them become NumPy's, so they should have been made for this array.
    """
    import numpy as np

    kinds = set(map(type, entries))
    dtype: type = float if kinds <= {float, int} else object
    if kinds in ({int}, {bool}):
        [dtype] = kinds
    array: Any = np.fromiter(entries, dtype).reshape(shape)
    if any(hasattr(kind, "apply_op") for kind in kinds):
        return numpy_module("containers").from_numpy(array, since=0)
    return array


@cache
def numpy_module(module: str) -> Any:
    """Load one of the modules that run NumPy code on `Value`s."""
    return import_module(f".numpy_support.{module}", __package__)
