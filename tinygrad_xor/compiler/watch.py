"""A snapshot of the variables, containers and arrays that a trace depends on.

A trace is good only while all of them hold what they held when it was made. `reach.py` finds
them. This module notices a change, and can take one back.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable
from itertools import chain, repeat
from operator import call, is_
from typing import Any, NamedTuple

from ..engine import Value

ATOMS = {float, int, bool, str, bytes, complex, type(None), range}
MISSING = object()
MAX_SPELLED_OUT = 40  # variables and entries: so few are checked quicker without a loop


class Variable(NamedTuple):
    """A key of a dict, or an attribute of a class or object, and what it held."""

    read: Callable[[Any, str, object], object]
    owner: Any
    key: str
    held: object
    name: str


class Watch:
    """What a function can read besides its traced inputs. `.values` are the `Value`s among it."""

    def __init__(self) -> None:
        self.values: dict[Value, None] = {}
        self.words: set[str] = set()  # the names that the user's own code has in it
        self.generators: list[Any] = []  # of random numbers
        self.size = 0  # roughly how many comparisons a check takes
        self._variables: list[Variable] = []
        self._containers: list[tuple[str, Any, list[Any]]] = []
        self._namespaces: list[tuple[Any, set[str]]] = []
        self._arrays: list[tuple[str, Any, tuple[Any, ...], Any]] = []

    def add_variable(self, owner: Any, key: str, name: str) -> object:
        """Watch a variable, and return what it holds."""
        read: Any = (
            dict.get if type(owner) is dict else _own if isinstance(owner, type) else getattr
        )
        self._variables.append(Variable(read, owner, key, held := read(owner, key, MISSING), name))
        self.size += 2
        return held

    def add_container(self, name: str, container: Any) -> list[Any]:
        """Watch a list, dict, set or deque, and return what it holds."""
        self._containers.append((name, container, contents := list(chain(*_views(container)))))
        self.size += len(contents) + 2
        return contents

    def add_namespace(self, names: Any) -> None:
        """Watch the attributes of an object or class for a new one."""
        self._namespaces.append((names, set(names)))
        self.size += len(names)

    def add_array(self, name: str, array: Any) -> list[Any]:
        """Watch a NumPy array, and return the objects that it holds, if any."""
        objects = list(array.flat) if array.dtype.hasobject else []
        self._arrays.append((name, array, bits := _bits(array), objects))
        self.size += len(bits[-1]) // 64 + 10
        return objects

    def finish(self) -> None:
        """Line everything up, for a check that takes no Python loop."""
        self._columns = list(zip(*self._variables)) or [()] * 5
        self._views = [view for _, box, _ in self._containers for view in _views(box)]
        self._views += [names.keys() for names, _ in self._namespaces]
        self._lengths, self._contents = list(map(len, self._views)), list(chain(*self._views))

    @property
    def asks_for_types(self) -> bool:
        """Whether the function may tell an int from a float."""
        return bool(
            self.words & {"isinstance", "type", "__class__", "hasattr", "str", "repr", "match"}
        )

    def is_unchanged(self) -> bool:
        reads, owners, keys, held, _ = self._columns
        return (
            all(map(is_, map(call, reads, owners, keys, repeat(MISSING)), held))
            and list(map(len, self._views)) == self._lengths
            and all(map(is_, chain.from_iterable(self._views), self._contents))
            and all([_bits(array) == bits for _, array, bits, _ in self._arrays])
        )

    def change(self) -> str:
        """Name something that has changed, or return "". An equal number or text is no change."""
        try:
            if self.is_unchanged():
                return ""
            for read, owner, key, held, name in self._variables:
                now = read(owner, key, MISSING)
                if now is not held and not (type(now) in ATOMS and repr(now) == repr(held)):
                    return name
        except ValueError:
            return "a captured variable"  # it has been deleted
        names = [str(key) for now, keys in self._namespaces for key in now.keys() ^ keys]
        names += [name for name, box, contents in self._containers if not _holds(box, contents)]
        names += [name for name, array, bits, _ in self._arrays if _bits(array) != bits]
        return names[0] if names else ""

    def spelled_out(self, scope: dict[str, Any]) -> list[str]:
        """Return expressions that together say `is_unchanged()`. Their names go into `scope`."""

        def known(thing: object) -> str:
            scope[name := f"k{len(scope)}"] = thing
            return name

        if self.size > MAX_SPELLED_OUT or self._arrays or set(map(type, self._views)) - {list}:
            return [f"{known(self.is_unchanged)}()"]
        tests = [
            f"{known(owner)}.{key} is {known(held)}"
            if read is getattr and held is not MISSING
            else f"{known(read)}({known(owner)}, {key!r}, {known(MISSING)}) is {known(held)}"
            for read, owner, key, held, _ in self._variables
        ]
        for _, items, contents in self._containers:
            tests.append(f"len({known(items)}) == {len(contents)}")
            tests += [f"{known(items)}[{i}] is {known(x)}" for i, x in enumerate(contents)]
        return tests

    def undo(self) -> None:
        """Put back whatever has changed, so that a run which is thrown away leaves no mark."""
        for read, owner, key, held, _ in self._variables:
            if read(owner, key, MISSING) is held:
                continue
            if type(owner) is dict:
                owner.pop(key) if held is MISSING else owner.update({key: held})
            else:
                delattr(owner, key) if held is MISSING else setattr(owner, key, held)
        for names, keys in self._namespaces:
            for key in names.keys() - keys if type(names) is dict else ():
                del names[key]
        for _, box, contents in self._containers:
            if not _holds(box, contents):
                _refill(box, contents)
        for _, array, bits, objects in self._arrays:
            if _bits(array) != bits:
                array.flat = objects or sys.modules["numpy"].frombuffer(bits[-1], array.dtype)


class Draws:
    """Where some random generators stand now: those of `random`, and both kinds of NumPy's."""

    def __init__(self, generators: list[Any]) -> None:
        self.generators, self.states = generators, list(map(_state_of, generators))

    def undo(self) -> bool:
        """Put the generators back, and say whether any had moved."""
        if pickle.dumps(list(map(_state_of, self.generators))) == pickle.dumps(self.states):
            return False
        for generator, state in zip(self.generators, self.states):
            getattr(generator, "bit_generator", generator).__setstate__(state)
        return True


def _state_of(generator: Any) -> Any:
    return getattr(generator, "bit_generator", generator).__getstate__()


def _own(kind: type, key: str, default: object) -> object:
    return vars(kind).get(key, default)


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
    else:
        (container.update if isinstance(container, set) else container.extend)(contents)


def _bits(array: Any) -> tuple[Any, ...]:
    return (
        array.shape,
        array.dtype,
        array.__array__().tobytes(),
    )  # a masked array's own would fill it
