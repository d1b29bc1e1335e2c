"""A snapshot of the variables, containers and arrays that a trace depends on.

A trace is good only while all of them hold what they held when it was made. `reach.py` finds
them. This module notices a change, and can take one back.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable
from itertools import chain
from operator import is_
from types import CellType
from typing import Any

from ..engine import Value

ATOMS = {float, int, bool, str, bytes, complex, type(None), range}
MISSING = object()
ASK_FOR_TYPES = {"isinstance", "type", "__class__", "hasattr", "str", "repr", "case"}


class Watch:
    """What a function can read besides its traced inputs. `.values` are the `Value`s among it."""

    def __init__(self) -> None:
        self.values: dict[Value, None] = {}
        self.words: set[str] = set()  # the names that the user's own code has in it
        self.generators: list[Any] = []  # of random numbers
        self.size = 0  # roughly how many comparisons a check takes
        # By owner and key: how to read it, its owner, its key, what it held, and its name
        self.variables: dict[object, tuple[Callable[..., Any], Any, str, object, str]] = {}
        self._containers: list[tuple[str, Any, list[Any]]] = []
        self._namespaces: list[tuple[Any, set[str]]] = []
        self._arrays: list[tuple[str, Any, tuple[Any, ...], list[Any]]] = []
        # The containers and namespaces again, lined up for a check that takes no Python loop
        self._views, self._lengths, self._contents = list[Any](), list[int](), list[Any]()

    def add_variable(self, owner: Any, key: str, name: str) -> Any:
        """Watch a key of a dict, or an attribute of anything else. Return what it holds."""
        read: Any = _in_class if isinstance(owner, type) else _READERS.get(type(owner), getattr)
        held = read(owner, key, MISSING)
        self.variables[id(owner), key] = read, owner, key, held, name
        self.size += 2
        return held

    def add_contents(self, name: str, thing: Any) -> list[Any]:
        """If this is a container or a NumPy array, watch it. Return the objects that it holds."""
        if isinstance(thing, list | dict | set | deque | bytearray):
            self._containers.append((name, thing, contents := self._line_up(_views(thing))))
            return contents
        if "numpy" in sys.modules and isinstance(thing, sys.modules["numpy"].ndarray):
            objects = list(thing.flat) if thing.dtype.hasobject else []
            self._arrays.append((name, thing, _bits(thing), objects))
            self.size += thing.nbytes // 64 + 10
            return objects
        return list(thing) if isinstance(thing, tuple | frozenset) else []

    def add_names(self, namespace: Any) -> None:
        """Watch the attributes of an object or class for a new one."""
        self._namespaces.append((namespace, set(self._line_up([namespace.keys()]))))

    def _line_up(self, views: list[Any]) -> list[Any]:
        contents = list(chain(*views))
        self._views += views
        self._lengths += map(len, views)
        self._contents += contents
        self.size += len(contents) + 2
        return contents

    @property
    def asks_for_types(self) -> bool:
        """Whether the function may tell an int from a float."""
        return not self.words.isdisjoint(ASK_FOR_TYPES)

    @property
    def has_contents(self) -> bool:
        return bool(self._views or self._arrays)

    def change(self) -> str:
        """Name something that has changed, or return "". An equal number or text is no change."""
        for read, owner, key, held, name in self.variables.values():
            now = read(owner, key, MISSING)
            if now is not held and not (type(now) in ATOMS and repr(now) == repr(held)):
                return name
        return self.change_of_contents() if self.has_contents else ""

    def change_of_contents(self) -> str:
        for name, array, bits, _ in self._arrays:
            if _bits(array) != bits:
                return name
        is_as_long = list(map(len, self._views)) == self._lengths
        if is_as_long and all(map(is_, chain.from_iterable(self._views), self._contents)):
            return ""
        names = [str(key) for now, keys in self._namespaces for key in now.keys() ^ keys]
        names += [name for name, box, contents in self._containers if not _holds(box, contents)]
        return names[0] if names else ""

    def undo(self) -> None:
        """Put back whatever has changed, so that a run which is thrown away leaves no mark."""
        for read, owner, key, held, _ in self.variables.values():
            if read(owner, key, MISSING) is not held:
                _put(owner, key, held)
        for namespace, keys in self._namespaces:
            if type(namespace) is dict:
                for key in namespace.keys() - keys:
                    del namespace[key]
        for _, box, contents in self._containers:
            if not _holds(box, contents):
                _refill(box, contents)
        for _, array, bits, objects in self._arrays:
            if _bits(array) != bits:
                array.flat = objects or sys.modules["numpy"].frombuffer(bits[-1], array.dtype)


def _in_class(kind: type, key: str, default: object) -> object:
    return vars(kind).get(key, default)


def _in_cell(cell: CellType, key: str, default: object) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has not been set yet
        return default


_READERS: dict[type, Any] = {dict: dict.get, CellType: _in_cell}


def _put(owner: Any, key: str, held: object) -> None:
    if type(owner) is dict and held is MISSING:
        del owner[key]
    elif type(owner) is dict:
        owner[key] = held
    elif held is MISSING:
        delattr(owner, key)
    else:
        setattr(owner, key, held)


def _views(container: Any) -> list[Any]:
    return [container.keys(), container.values()] if isinstance(container, dict) else [container]


def _holds(container: Any, contents: list[Any]) -> bool:
    now = list(chain(*_views(container)))
    return len(now) == len(contents) and all(map(is_, now, contents))


def _refill(container: Any, contents: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(contents, contents[len(contents) // 2 :]):
            container[key] = value
    elif isinstance(container, set):
        container.update(contents)
    else:
        container.extend(contents)


def _bits(array: Any) -> tuple[Any, ...]:
    return array.shape, array.dtype, array.__array__().tobytes()  # masked entries too
