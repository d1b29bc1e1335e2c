"""Find all that a function can read besides its arguments, or refuse it.

The search starts at the function. It follows the variables that its code uses, the contents of
containers, and the attributes that any code found so far names. So a counter that only your
training loop reads is left alone. Whatever the search meets must be plain data, code that it can
read, or listed in `known.py`. The clock, a file or an iterator is none of these.
"""

from __future__ import annotations

import builtins
import gc
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from math import inf
from operator import attrgetter, methodcaller
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NoReturn

from ..engine import Value
from ..nn.layers import MLP
from ..operation import Op
from .bytecode import names_in
from .known import (
    CONSTANTS,
    IMPURE_METHODS,
    OURS,
    is_library,
    is_output,
    is_pure,
    is_readable,
    package_of,
)
from .program import NotCompiledError
from .watch import ATOMS, MISSING, Watch

# Code with one of these words in it may use attributes that it does not name.
ALL_DATA, ALL_METHODS, OWN_CODE = "all data", "all methods", "own code"
IMPLIED_BY = {
    ALL_DATA: "getattr setattr vars __dict__ attrgetter case asdict astuple replace copy deepcopy "
    "parameters named_parameters state_dict",
    ALL_METHODS: "getattr attrgetter methodcaller case",
    "hasattr": "hasattr getattr vars",
    "__init__": "type __class__ replace",
    "__repr__": "repr",
    "__eq__": "index count remove",
    "keys": "dict",
}
# Python calls most special methods unasked, as it does __add__. These must be asked for.
ONLY_IF_NAMED = {"__init__", "__post_init__", "__repr__", "__eq__", "__annotate_func__"}
FAKED_TYPES = {"float", "int", "bool", "Value", "ndarray"}  # for isinstance, but not for type()
NAMESPACES = {"types.SimpleNamespace", "argparse.Namespace"}  # plain holders of attributes


def watch(*roots: object, limit: float = inf) -> Watch:
    """Take a snapshot of what these functions and objects can reach, of at most `limit` in size."""
    search = _Search()
    search.follow("an argument", roots)
    seen: dict[int, object] = {id(MISSING): MISSING}
    while search.pending or search.waiting_is_over():
        while search.pending:
            name, thing = search.pending.pop()
            if id(thing) not in seen:
                seen[id(thing)] = thing
                try:
                    search.visit(name, thing)
                except (AttributeError, LookupError, RuntimeError):  # as a proxy may, when asked
                    _refuse(name)
            if search.found.size > limit:
                raise NotCompiledError("the job is too small to repay compiling")
    return search.found


class _Search:
    def __init__(self) -> None:
        self.found = Watch()
        self.pending: list[tuple[str, object]] = []  # things to visit, with a name for messages
        self.classes: set[type] = set()
        self.named: set[str] = set()  # the attributes that some code may use
        self.waiting: list[tuple[list[str], Callable[[], None]]] = []

    def follow(self, name: str, things: Sequence[Any]) -> None:
        if (kinds := set(map(type, things))) == {Value}:  # a row of weights, in one go
            self.add_values(things)
        elif not kinds <= ATOMS - {str}:
            self.pending += [(name, thing) for thing in reversed(things)]

    def watch(self, owner: Any, key: str) -> None:
        self.follow(key, [self.found.add_variable(owner, key, key)])

    def when_named(self, words: list[str], action: Callable[..., None], *args: Any) -> None:
        """Put off an action until some code turns out to use one of these words."""
        self.waiting.append((words, partial(action, *args)))

    def waiting_is_over(self) -> bool:
        """Take the actions whose words have now been named, and say whether there were any."""
        waiting, self.waiting, has_acted = self.waiting, [], False
        for words, action in waiting:
            if self.named.isdisjoint(words):
                self.waiting.append((words, action))
            else:
                action()
                has_acted = True
        return has_acted

    def visit(self, name: str, thing: Any) -> None:
        kind = type(thing)
        if kind is list or kind is dict:
            self.follow(name, self.found.add_contents(name, thing))
        elif kind is str:  # it may be a template, as in "{0.k}".format(settings)
            self.named.update(re.findall(r"\.(\w+)", thing) if "{" in thing else ())
        elif kind is CodeType:
            self.follow(name, thing.co_consts)
        elif kind in ATOMS or is_output(thing):
            pass
        elif isinstance(thing, Value):
            self.add_values([thing])
            self.visit_class(kind)
        elif isinstance(thing, Op):
            self.follow(name, [] if thing.is_listed else [thing.forward, *thing.partials])
        elif isinstance(thing, ModuleType):
            self.visit_module(thing)
        elif isinstance(thing, FunctionType):
            self.visit_function(thing)
        elif isinstance(thing, type) and is_readable(thing):
            self.visit_class(kind)
            self.visit_class(thing)
            for base in filter(is_readable, thing.__mro__):  # it may be called
                self.watch(base, "__init__")
            if issubclass(thing, MLP):
                self.when_named(["load"], _refuse, "MLP.load")
        elif is_readable(kind) or _full_name(kind) in NAMESPACES:
            self.visit_object(name, thing)
        else:
            self.visit_library_object(name, thing)

    def add_values(self, values: Sequence[Value]) -> None:
        """A trace reads a `Value`'s number afresh. All else about it is watched, if it is used."""

        def visit_each(some: Sequence[Value]) -> None:
            for value in some:
                self.visit_attributes(value)
                self.watch(value, "label")

        self.found.values.update(dict.fromkeys(values))
        self.when_named([OWN_CODE], visit_each, filter(vars, values))
        self.when_named(["label", "hasattr"], visit_each, values)

    def visit_function(self, function: FunctionType) -> None:
        code, home = function.__code__, function.__globals__.get("__name__")
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        cells.pop("__class__", None)  # which super() uses
        if not is_library(home):
            return self.visit_own_function(function, cells)
        if not (is_pure(home, code.co_name) or is_pure(function.__module__, code.co_name)):
            _refuse(f"{function.__module__}.{function.__name__}")
        if package_of(home) != "scipy":  # it may hold a function of the user's, as grad(f) does
            self.follow(code.co_name, gc.get_referents(*cells.values()))
        if package_of(home) == OURS and "<locals>" not in code.co_qualname:
            self.named |= names_in(code).words  # as a Neuron reads its w and b

    def visit_own_function(self, function: FunctionType, cells: dict[str, Any]) -> None:
        names, add_variable = names_in(function.__code__), self.found.add_variable
        for key in "__code__", "__defaults__", "__kwdefaults__":
            if getattr(function, key):
                self.watch(function, key)
        if vars(function):
            self.visit_attributes(function)
        captured = {key: add_variable(cell, "cell_contents", key) for key, cell in cells.items()}
        global_names = dict.fromkeys([use.variable for use in names.uses if use.is_global])
        for key in global_names:
            held = add_variable(function.__globals__, key, key)
            global_names[key] = add_variable(vars(builtins), key, key) if held is MISSING else held
        for use in names.uses:
            thing = (global_names if use.is_global else captured).get(use.variable)
            for key in use.attributes:  # of `np.exp`, only exp counts, and not all of NumPy
                if isinstance(thing, ModuleType) and is_library(thing.__name__):
                    thing = add_variable(thing, key, key)
            self.follow(use.variable, [thing])
        for key in names.imports:
            beside = f"{function.__globals__.get('__package__')}.{key}".rstrip(".")
            if key not in sys.modules and beside not in sys.modules:
                _refuse(key)
            self.follow(key, [sys.modules.get(x) for x in (key, package_of(key), beside)])

        words = {*names.words, *global_names}
        if "type" in global_names and words & FAKED_TYPES:
            raise NotCompiledError("it compares the type() of a number", "Use isinstance.")
        self.found.words |= words
        self.named |= {OWN_CODE, *names.words} - {"__init__"}  # super()'s is found by its class
        self.named |= {key for key, some in IMPLIED_BY.items() if words & set(some.split())}

    def visit_module(self, module: ModuleType) -> None:
        """Visit a module that is kept in a variable or imported within the function."""
        if not is_library(module.__name__):
            return self.visit_attributes(module)
        for key in dir(module):
            self.when_named([key, ALL_METHODS], self.watch, module, key)

    def visit_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if base in self.classes or base in Value.__mro__:
                continue
            self.classes.add(base)
            if not is_readable(base):
                _require_pure(base)
                continue
            self.found.add_names(vars(base))  # a new one may override one of its bases
            for key, member in vars(base).items():
                if key[:2] != "__":
                    self.when_named([key, ALL_METHODS], self.watch, base, key)
                elif key in ONLY_IF_NAMED:
                    self.when_named([key], self.watch, base, key)
                elif callable(member):
                    self.watch(base, key)

    def visit_object(self, name: str, thing: Any) -> None:
        """Visit an object whose class we can read, so that only the attributes named matter."""
        bases = type(thing).__mro__
        if package_of(bases[0].__module__) == OURS and hasattr(thing, "__wrapped__"):
            return self.follow(name, [thing.__wrapped__])  # a compiled function
        if _full_name(bases[0]) not in NAMESPACES:
            self.visit_class(bases[0])
        else:  # == compares all that it holds
            self.when_named(["__eq__"], self.follow, name, [vars(thing)])
        if not is_library(bases[0].__module__):
            self.found.add_variable(thing, "__class__", name)
        self.follow(name, self.found.add_contents(name, thing))
        if bases[0].__dictoffset__:  # it has a __dict__
            self.visit_attributes(thing)
            if any(package_of(base.__module__) in ("collections", "numpy") for base in bases):
                self.follow(name, [vars(thing)])  # as a UserDict reads its data, unseen by us
        for base in bases if hasattr(bases[0], "__slots__") else ():
            for key, member in vars(base).items():
                if type(member) is MemberDescriptorType:
                    self.when_named([key, ALL_DATA], self.watch, thing, key)

    def visit_attributes(self, thing: Any) -> None:
        attributes = self.found.add_variable(thing, "__dict__", "__dict__")
        self.found.add_names(attributes)  # a new one may hide one of the class
        for key in attributes:
            if key[:2] != "__" or key == "__wrapped__":
                self.when_named([key, ALL_DATA], self.watch, attributes, key)

    def visit_library_object(self, name: str, thing: Any) -> None:
        """Visit a library's class, object or method, or a function that is not in Python."""
        kind, owner = type(thing), getattr(thing, "__self__", None)
        if _is_generator(thing):
            self.found.generators.append(thing)  # a trace will show whether it is drawn from
        elif owner is not None and not isinstance(owner, ModuleType):  # a method
            function = getattr(thing, "__func__", None)
            self.follow(name, [owner, None if _is_generator(owner) else function])
        elif isinstance(thing, type) or kind.__name__.endswith(("_or_method", "_descriptor")):
            if kind is not MemberDescriptorType:  # a slot, which `visit_object` watches
                _require_pure(getattr(thing, "__objclass__", thing))
        elif isinstance(thing, CONSTANTS):
            if methods := [key for key in IMPURE_METHODS if hasattr(kind, key)]:
                self.when_named([*methods, ALL_METHODS], _refuse, f"{name}, a {_full_name(kind)}")
        elif kind is cached_property:
            self.follow(name, [thing.func])
        elif isinstance(thing, Iterator) or not is_pure(kind.__module__, kind.__name__):
            _refuse(f"{name}, a {_full_name(kind)}")
        elif kind.__name__ == "ufunc":  # np.frompyfunc makes one of the user's function
            self.follow(name, list(filter(callable, gc.get_referents(thing))))
        elif kind.__name__ == "_ArrayFunctionDispatcher":
            _require_pure(thing)
        else:  # data, or a wrapper such as a partial or a property: all that it holds counts
            self.follow(name, self.found.add_contents(name, thing))
            self.follow(name, [getattr(thing, "__dict__", None), *gc.get_referents(thing)])
            if isinstance(thing, attrgetter | methodcaller):
                self.named |= {ALL_DATA, ALL_METHODS}


def _full_name(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__name__}".removeprefix("builtins.")


def _is_generator(thing: object) -> bool:
    pattern = r"random\.Random|numpy\..*\.(Generator|RandomState)"
    return bool(re.fullmatch(pattern, _full_name(type(thing))))


def _require_pure(thing: Any) -> None:
    if not is_pure(thing.__module__, thing.__name__):
        _refuse(_full_name(thing))


def _refuse(what: str) -> NoReturn:
    raise NotCompiledError(
        f"it uses {what}, which is not known to be pure",
        "Do that part outside it, and pass in numbers, lists or NumPy arrays.",
    )
