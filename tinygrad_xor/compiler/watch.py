"""A snapshot of the variables, containers and arrays that a trace depends on.

A trace is good only while all of them hold what they held when it was made. `reach.py` finds
them. This module notices a change, and can take one back.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Mapping
from itertools import chain
from operator import is_
from typing import Any, NamedTuple

from ..engine import Value

ATOMS = {float, int, bool, str, bytes, complex, type(None), range}
MISSING = object()


class Variable(NamedTuple):
    """A key of a namespace, an attribute of an object, or both; and what it held."""

    name: str
    key: str
    namespace: Any = None
    owner: Any = None
    held: object = MISSING

    def read(self) -> object:
        if self.namespace is not None:
            return self.namespace.get(self.key, MISSING)
        try:
            return getattr(self.owner, self.key)
        except (AttributeError, ValueError):  # an empty cell raises ValueError
            return MISSING

    def put_back(self) -> None:
        if self.owner is None:
            self.namespace[self.key] = self.held
        else:
            setattr(self.owner, self.key, self.held)
        if self.held is MISSING:
            self.namespace.pop(self.key) if self.owner is None else delattr(self.owner, self.key)


class Watch:
    """What a function can read besides its traced inputs. `.values` are the `Value`s among it."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.is_open = False  # the function also reaches things that cannot be seen into
        self.asks_for_types = False  # so an int may not be traced as a float
        self.makes_randomness = ""  # the name by which it does, if any
        self.size = 0  # roughly the words of memory that the snapshot takes
        self._variables: list[Variable] = []
        self._objects: list[tuple[Any, set[str]]] = []
        self._containers: list[tuple[str, Any, list[Any]]] = []
        self._arrays: list[tuple[str, Any, tuple[Any, ...], list[Any]]] = []
        self._generators: list[tuple[Callable[[], Any], Callable[[Any], Any], Any]] = []
        # All the containers together, for a check that takes no Python loop
        self._views: list[Any] = []
        self._lengths: list[int] = []
        self._contents: list[Any] = []

    def add_variable(self, variable: Variable) -> object:
        """Watch a variable, and return what it holds."""
        self._variables.append(variable._replace(held=(held := variable.read())))
        self.size += 20
        return held

    def add_object(self, attributes: Mapping[str, Any]) -> None:
        """Watch for a new attribute, which might hide one of the class."""
        self._objects.append((attributes, set(attributes)))

    def add_container(self, name: str, container: Any) -> list[Any]:
        """Watch a list, dict, set or deque, and return what it holds."""
        views = _views(container)
        self._containers.append((name, container, contents := list(chain(*views))))
        self._views += views
        self._lengths += map(len, views)
        self._contents += contents
        self.size += 2 * len(contents) + 20
        return contents

    def add_array(self, name: str, array: Any) -> list[Any]:
        """Watch an array or a table, and return the objects that it holds, if any."""
        objects = list(array.flat) if hasattr(array, "flat") and array.dtype == object else []
        self._arrays.append((name, array, bits := _bits(array), objects))
        self.size += len(bits[-1]) // 8
        return objects

    def add_generator(self, get_state: Callable[[], Any], set_state: Callable[[Any], Any]) -> None:
        self._generators.append((get_state, set_state, None))

    def change(self) -> str:
        """Name something that has changed, or return "" if nothing has."""
        for variable in self._variables:
            if (now := variable.read()) is not variable.held and not _is_same(now, variable.held):
                return variable.name
        for attributes, keys in self._objects:
            if len(attributes) != len(keys):
                return str(min(attributes.keys() ^ keys))
        if self._holds_the_same():
            return ""
        names = [name for name, box, contents in self._containers if not _holds(box, contents)]
        names += [name for name, array, bits, _ in self._arrays if _bits(array) != bits]
        return names[0] if names else "a container"

    def quick_check(self, expression: str = "True") -> Callable[[Any], Any]:
        """Return a function of x that gives `expression` if nothing has changed, else False.

        It runs on every call of a compiled function, so it is one generated expression.
        """
        scope: dict[str, Any] = {"MISSING": MISSING, "holds_the_same": self._holds_the_same}
        tests = []
        for i, variable in enumerate(self._variables):
            scope |= {f"held{i}": variable.held, f"owner{i}": variable.owner}
            scope |= {f"names{i}": variable.namespace, f"key{i}": variable.key}
            if variable.namespace is not None:
                tests.append(f"names{i}.get(key{i}, MISSING) is held{i}")
            elif variable.key.isidentifier() and variable.held is not MISSING:
                tests.append(f"owner{i}.{variable.key} is held{i}")
            else:
                return lambda x: False
        for i, (attributes, keys) in enumerate(self._objects):
            scope[f"attributes{i}"] = attributes
            tests.append(f"len(attributes{i}) == {len(keys)}")
        if self._arrays or len(self._contents) > 30 or set(map(type, self._views)) - {list}:
            tests.append("holds_the_same()")
        else:  # a few short lists are quicker spelled out
            for i, (_, items, contents) in enumerate(self._containers):
                scope |= {f"list{i}": items} | {f"item{i}_{k}": x for k, x in enumerate(contents)}
                tests.append(f"len(list{i}) == {len(contents)}")
                tests += [f"list{i}[{k}] is item{i}_{k}" for k in range(len(contents))]
        check: Callable[[Any], Any] = eval(f"lambda x: {' and '.join([*tests, expression])}", scope)
        return check

    def _holds_the_same(self) -> bool:
        return (
            list(map(len, self._views)) == self._lengths
            and all(map(is_, chain.from_iterable(self._views), self._contents))
            and all([_bits(array) == bits for _, array, bits, _ in self._arrays])
        )

    def note_generators(self) -> None:
        """Note where the random generators stand now, for `has_drawn` and `undo`."""
        self._generators = [(get, put, get()) for get, put, _ in self._generators]

    def has_drawn(self) -> bool:
        def spelled(state: Any) -> bytes:
            return pickle.dumps(state.tolist() if hasattr(state, "tolist") else state)

        return any(spelled(get()) != spelled(was) for get, _, was in self._generators)

    def undo(self) -> None:
        """Put back whatever has changed, so that a run which is thrown away leaves no mark."""
        for _, put, state in self._generators:
            put(state)
        for attributes, keys in self._objects:
            for key in attributes.keys() - keys if isinstance(attributes, dict) else ():
                del attributes[key]
        for variable in self._variables:
            if variable.read() is not variable.held:
                variable.put_back()
        for _, box, contents in self._containers:
            if not _holds(box, contents):
                _refill(box, contents)
        for _, array, bits, objects in self._arrays:
            if _bits(array) != bits and hasattr(array, "flat"):
                array.flat = objects or sys.modules["numpy"].frombuffer(bits[-1], array.dtype)


def _is_same(a: object, b: object) -> bool:
    return type(a) is type(b) and type(a) in ATOMS and a == b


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
    if hasattr(array, "detach"):  # PyTorch's
        array = array.detach().cpu().numpy()
    if hasattr(array, "tobytes") and hasattr(array, "dtype"):
        return array.shape, array.dtype, array.tobytes()
    return (pickle.dumps(array),)  # such as a table, with its labels
