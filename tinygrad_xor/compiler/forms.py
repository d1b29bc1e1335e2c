"""Take data apart into its numbers and its form, and put it together again.

Compiled code takes a flat list of floats, and returns one. The form is everything else: how the
numbers were nested, their exact types, and the shapes of arrays. For `(3, [0.5, 1.5])` the numbers
are `[3.0, 0.5, 1.5]`, and the form says "a tuple of an int and a list of two floats".
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from math import inf
from typing import Any, NamedTuple

from ..arrays import to_array

EXACT_BELOW = 2**53  # a float holds every whole number up to here
ATOMS = {float, int, bool, str, bytes, complex, type(None), range}  # they hold no other object

# The kinds of form that have no parts
NUMBER, FLOAT_LIST, ARRAY, CONSTANT = "number", "list of floats", "array", "constant"

Numbers = Any  # a flat list of floats, or a flat NumPy array of them


class Form(NamedTuple):
    """All about some data but its numbers. Data of equal forms can share a trace."""

    kind: Any  # one of the four above, or else the type of a container
    size: int  # how many numbers it holds
    number_type: type = float
    detail: Any = ()  # the shape of an array, the keys of a dict, or a constant
    parts: tuple[Form, ...] = ()

    def number_types(self) -> list[type]:
        """List the type of each number, in order."""
        if self.parts:
            return [number_type for part in self.parts for number_type in part.number_types()]
        return [self.number_type] * self.size


# Looking a form up is quicker than making it.
_known_form: Callable[..., Form] = lru_cache(maxsize=1024)(Form)


class Contents:
    """Collects the numbers of the data that you add, and the other objects in it."""

    def __init__(self) -> None:
        self.objects: list[object] = []  # constants, and the classes of named tuples
        self._pieces: list[Numbers] = []

    def add(self, data: Any, largest_array: float = inf) -> Form:
        """Take some data apart, and return its form. What we do not understand is a constant."""
        kind = type(data)
        if kind is float or kind is bool or (kind is int and abs(data) < EXACT_BELOW):
            self._pieces.append([float(data)])
            return _known_form(NUMBER, 1, kind)
        if kind is list and list(map(type, data)).count(float) == len(data):
            self._pieces.append(data[:])
            return _known_form(FLOAT_LIST, len(data))
        if is_exact_numpy(data) and data.size <= largest_array:
            self._pieces.append(data.astype(float).ravel())
            is_number = kind is data.dtype.type
            return _known_form(
                NUMBER if is_number else ARRAY, data.size, data.dtype.type, data.shape
            )
        if hasattr(kind, "_make") and not hasattr(data, "__dict__"):
            self.objects.append(kind)  # a named tuple, which may have methods
        elif kind not in (list, tuple, dict):
            return self.add_constant(data)
        keys = tuple(data) if kind is dict else ()
        parts = tuple([self.add(part, largest_array) for part in (data.values() if keys else data)])
        return Form(kind, sum([part.size for part in parts]), float, keys, parts)

    def add_constant(self, constant: object) -> Form:
        """Return a form that is equal only for this very object, or for an atom like it."""
        self.objects.append(constant)
        identity = repr(constant) if type(constant) in ATOMS else id(constant)
        # Tuples are compared from the left, so the constant's own == is never asked.
        return Form(CONSTANT, 0, float, (identity, constant))

    def numbers(self) -> Numbers:
        """Return all the numbers. Those of a lone array stay an array, which Numba reads faster."""
        if len(self._pieces) == 1:
            return self._pieces[0]
        return list(chain.from_iterable(map(listed, self._pieces)))


def put_together(form: Form, numbers: Numbers) -> Any:
    """Make data of this form. A list may also hold `Value`s, or stand-ins for numbers."""
    kind, number_type = form.kind, form.number_type
    if kind is FLOAT_LIST:
        return listed(numbers)
    if kind is NUMBER:
        [number] = listed(numbers)
        return number_type(number) if type(number) is float else number
    if kind is ARRAY:
        array = to_array(numbers, (form.size,)) if type(numbers) is list else numbers
        # An array of truths has rules of its own, so even in a trace it must be a real one.
        if not array.dtype.hasobject or is_truth_type(number_type):
            array = array.astype(number_type, copy=False)
        return array.reshape(form.detail)
    if kind is CONSTANT:
        return form.detail[1]
    parts, start = [], 0
    for part in form.parts:
        parts.append(put_together(part, numbers[start : start + part.size]))
        start += part.size
    if kind is dict:
        return dict(zip(form.detail, parts))
    return getattr(kind, "_make", kind)(parts)


def listed(numbers: Numbers) -> list[Any]:
    """Return a list as it is, and an array as a list."""
    return numbers if type(numbers) is list else numbers.tolist()


def is_exact_numpy(thing: Any) -> bool:
    """Say whether this is a plain array or number of NumPy's, whose entries floats hold exactly."""
    if type(thing).__module__ != "numpy":
        return False
    import numpy as np

    is_plain = type(thing) is np.ndarray or isinstance(thing, np.generic)
    if not (is_plain and thing.dtype.kind in "fiub" and thing.itemsize <= 8):
        return False
    return thing.dtype.kind == "f" or bool(np.all(abs(thing.astype(float)) < EXACT_BELOW))


def is_truth_type(kind: type) -> bool:
    """Say whether this is Python's `bool` or NumPy's."""
    return kind.__name__ in ("bool", "bool_")
