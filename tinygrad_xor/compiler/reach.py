"""Find all that a function can read besides its arguments, or refuse it.

The search starts at the function. It follows the variables that its code uses, the attributes that
any code found so far names, and the contents of containers. Whatever it meets must be plain data,
code of your own, or listed in `known.py`. The clock, a file or an iterator is none of these.
"""

from __future__ import annotations

import builtins
import gc
import random
import re
import sys
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from math import inf
from operator import attrgetter, methodcaller
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NoReturn

from ..engine import Value
from ..operation import Op
from .bytecode import names_in
from .known import IMPURE_NAMES, OURS, is_library, is_output, is_own_class, is_pure, package_of
from .program import NotCompiledError
from .watch import ATOMS, MISSING, Watch

# Code that has one of these words in it may do more than its other names show.
ANY_ATTRIBUTE, ANY_METHOD, ANY_MISSING = "any attribute", "any method", "any missing attribute"
REFLECTS = {
    ANY_ATTRIBUTE: "getattr vars __dict__ attrgetter match asdict astuple replace copy deepcopy "
    "parameters named_parameters state_dict",
    ANY_METHOD: "getattr methodcaller",
    ANY_MISSING: "getattr hasattr vars __dict__ except",
    "any constructor": "type __class__ replace",
}
NAMESPACES = {"types.SimpleNamespace", "argparse.Namespace"}  # plain holders of attributes


def watch(*roots: object, limit: float = inf) -> Watch:
    """Take a snapshot of what these functions and objects can reach, of at most `limit` in size."""
    search = _Search()
    search.follow("an argument", roots)
    seen: dict[int, object] = {id(MISSING): MISSING}
    while search.pending:
        name, thing = search.pending.pop()
        if id(thing) not in seen:
            seen[id(thing)] = thing
            search.visit(name, thing)
        if search.found.size > limit:
            raise NotCompiledError("the job is too small to repay compiling")
    search.found.finish()
    return search.found


class _Search:
    def __init__(self) -> None:
        self.found = Watch()
        self.pending: list[tuple[str, object]] = []
        self.classes: set[type] = set()
        self.named: set[str] = set()  # the attributes that some code may read
        self.waiting: dict[str, list[list[Callable[[], None]]]] = defaultdict(list)  # the others

    def follow(self, name: str, things: Sequence[Any]) -> None:
        if (kinds := set(map(type, things))) == {Value}:  # a row of weights, in one go
            return self.add_values(things)
        if not kinds <= ATOMS - {str}:
            self.pending += [(name, thing) for thing in reversed(things)]

    def watch(self, owner: Any, key: str) -> None:
        self.follow(key, [self.found.add_variable(owner, key, key)])

    def when_named(self, key: str, action: Callable[[], None], group: str = ANY_ATTRIBUTE) -> None:
        """Do this as soon as some code turns out to use the attribute `key`, or its whole group."""
        if key in self.named or group in self.named:
            return action()
        once = [action]
        self.waiting[key].append(once)
        self.waiting[group].append(once)

    def name_attributes(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.named.add(key)
            for once in self.waiting.pop(key, ()):
                while once:
                    once.pop()()

    def visit(self, name: str, thing: Any) -> None:
        kind = type(thing)
        if kind is list or kind is dict:
            self.follow(name, self.found.add_container(name, thing))
        elif kind is str:  # it may be a template, as in "{0.k}".format(settings)
            self.name_attributes(re.findall(r"\.(\w+)", thing) if "{" in thing else ())
        elif kind is CodeType:
            self.follow(name, thing.co_consts)
        elif kind in ATOMS or is_output(thing):
            pass
        elif isinstance(thing, Value):
            self.add_values([thing])
            self.visit_class(kind) if kind is not Value else None
        elif isinstance(thing, Op):
            self.follow(name, (thing.forward, *thing.partials))
        elif isinstance(thing, ModuleType):
            self.visit_module(name, thing)
        elif isinstance(thing, FunctionType):
            self.visit_function(thing)
        elif isinstance(thing, type) and is_own_class(thing):
            self.visit_class(thing)
            self.visit_class(kind)
            self.visit_constructors(thing)
        elif is_own_class(kind) or package_of(kind.__module__) == OURS:
            self.visit_object(name, thing)
        else:
            self.visit_foreign(name, thing)

    def add_values(self, values: Sequence[Value]) -> None:
        def visit_extras() -> None:
            for value in values if ANY_MISSING in self.named else filter(vars, values):
                self.visit_attributes(value)

        self.found.values.update(dict.fromkeys(values))
        self.when_named("own code", visit_extras, "")
        self.when_named(ANY_MISSING, visit_extras, "")
        self.when_named("label", lambda: self.watch_each(values, "label"), "")

    def watch_each(self, owners: Sequence[Any], key: str) -> None:
        for owner in owners:
            self.watch(owner, key)

    def visit_function(self, function: FunctionType) -> None:
        code, home = function.__code__, function.__globals__.get("__name__")
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        cells.pop("__class__", None)  # which super() uses
        if is_library(home):
            if not (is_pure(home, code.co_name) or is_pure(function.__module__, code.co_name)):
                _refuse(f"{function.__module__}.{function.__name__}")
            # It may wrap a function of the user's, as grad(f) does.
            inner = gc.get_referents(*cells.values()) if package_of(home) != "scipy" else []
            self.follow(code.co_name, [vars(function).get("__wrapped__"), *inner])
            if str(home).startswith(f"{OURS}.nn"):  # as a Neuron reads its w and b
                self.name_attributes(names_in(code).attributes)
            return

        names = names_in(code)
        for key in "__code__", "__defaults__", "__kwdefaults__":
            if getattr(function, key):
                self.watch(function, key)
        held = {key: self.found.add_variable(c, "cell_contents", key) for key, c in cells.items()}
        global_names = dict.fromkeys([use.variable for use in names.uses if use.is_global])
        for key in global_names:
            found = self.found.add_variable(function.__globals__, key, key)
            global_names[key] = vars(builtins).get(key) if found is MISSING else found
        for use in names.uses:
            thing = (global_names if use.is_global else held).get(use.variable)
            for key in use.attributes:  # of `np.exp`, only exp counts, and not all of NumPy
                if isinstance(thing, ModuleType) and is_library(thing.__name__):
                    thing = None if is_output(thing) else getattr(thing, key, None)
            self.follow(use.variable, [thing])
        for key in names.imports:
            beside = f"{function.__globals__.get('__package__')}.{key}".rstrip(".")
            self.follow(key, [sys.modules.get(x) for x in (key, package_of(key), beside)])
        self.visit_attributes(function, is_new_one_seen=False)

        words = {"own code", *names.attributes, *global_names}
        if "type" in words and words & {"float", "int", "bool"}:
            raise NotCompiledError("it compares the type() of a number", "Use isinstance.")
        self.found.words |= words
        self.name_attributes(["own code", *[key for key in names.attributes if key != "__init__"]])
        self.name_attributes([group for group, some in REFLECTS.items() if words & {*some.split()}])

    def visit_module(self, name: str, module: ModuleType) -> None:
        if not is_library(module.__name__):
            return self.visit_attributes(module, is_new_one_seen=False)
        if not is_pure(module.__name__):
            _refuse(module.__name__)
        for key, member in vars(module).items():
            self.when_named(key, partial(self.follow, key, [member]), "")

    def visit_class(self, kind: type) -> None:
        if kind in self.classes:
            return
        self.classes.add(kind)
        own = [base for base in kind.__mro__ if is_own_class(base)]

        def visit_member(key: str, member: object) -> None:
            self.follow(key, [member])
            self.watch_each(own, key)  # each of them, since any could come to override it

        for base in kind.__mro__:
            if base in own:
                self.when_named(ANY_MISSING, partial(self.found.add_namespace, vars(base)), "")
            elif package_of(base.__module__) != OURS:
                _refuse(_full_name(base)) if not is_pure(base.__module__) else None
                continue
            for key, member in vars(base).items():
                if key in IMPURE_NAMES and base not in own:
                    self.when_named(key, partial(_refuse, f"{base.__name__}.{key}"), "")
                elif key[:2] != "__" or key in ("__eq__", "__post_init__"):
                    self.when_named(key, partial(visit_member, key, member), ANY_METHOD)
                elif callable(member) and key not in ("__init__", "__repr__"):  # as __call__ is
                    visit_member(key, member)
        self.when_named("any constructor", partial(self.visit_constructors, kind), "")

    def visit_constructors(self, kind: type) -> None:
        self.watch_each([base for base in kind.__mro__ if is_own_class(base)], "__init__")

    def visit_object(self, name: str, thing: Any) -> None:
        """Visit an object whose class we can read, so that only the attributes named matter."""
        kind = type(thing)
        if package_of(kind.__module__) == OURS and hasattr(thing, "__wrapped__"):
            return self.follow(name, [thing.__wrapped__])  # a compiled function
        self.visit_class(kind) if _full_name(kind) not in NAMESPACES else None
        self.visit_contents(name, thing)
        if hasattr(thing, "__dict__"):
            self.visit_attributes(thing)
            if any(map(_reads_attributes, kind.__mro__)):
                self.watch_each_of(thing)
        for base in kind.__mro__ if hasattr(kind, "__slots__") else ():
            for key, member in vars(base).items():
                if type(member) is MemberDescriptorType:
                    self.when_named(key, partial(self.watch, thing, key))

    def visit_attributes(self, thing: Any, is_new_one_seen: bool = True) -> None:
        attributes = vars(thing)
        if is_new_one_seen:  # it might hide one of the class
            self.found.add_variable(thing, "__dict__", "__dict__")
            self.found.add_namespace(attributes)
        else:
            self.when_named(ANY_MISSING, partial(self.found.add_namespace, attributes), "")
        for key in list(attributes):
            if key[:2] != "__" or key == "__wrapped__":
                self.when_named(key, partial(self.watch, attributes, key))

    def watch_each_of(self, thing: Any) -> None:
        self.follow("an attribute", self.found.add_container("an attribute", vars(thing)))

    def visit_contents(self, name: str, thing: Any) -> None:
        if isinstance(thing, tuple | frozenset):
            self.follow(name, list(thing))
        elif isinstance(thing, list | dict | set | deque | bytearray):
            self.follow(name, self.found.add_container(name, thing))
        elif isinstance(thing, getattr(sys.modules.get("numpy"), "ndarray", ())):
            self.follow(name, self.found.add_array(name, thing))

    def visit_foreign(self, name: str, thing: Any) -> None:
        """Visit a library's class, object, method or function that is not written in Python."""
        kind, owner = type(thing), getattr(thing, "__self__", None)
        if kind is random.Random or _full_name(kind).endswith((".Generator", ".RandomState")):
            _refuse(_full_name(kind)) if kind.__module__[:5] == "torch" else None
            return self.found.generators.append(thing)
        if kind is cached_property:
            return self.follow(name, [thing.func])
        if _full_name(kind) in NAMESPACES:
            return self.visit_object(name, thing)
        if owner is not None and not isinstance(owner, ModuleType):  # a method
            function = getattr(thing, "__func__", None)
            home = getattr(function, "__module__", "builtins")
            is_read = package_of(home) == OURS or not is_library(home)
            return self.follow(name, [owner, function if is_read else None])
        is_routine = isinstance(thing, type) or (
            callable(thing) and not hasattr(thing, "cache_info")
        )
        if is_routine and hasattr(thing, "__name__") and not hasattr(thing, "__func__"):
            home = getattr(getattr(thing, "__objclass__", thing), "__module__", None)
            if kind.__name__ not in ("ufunc", "vectorize") and not is_pure(home, thing.__name__):
                _refuse(f"{home}.{thing.__name__}")
            if isinstance(thing, type):
                return self.visit_class(thing)
            held = [*gc.get_referents(thing), *getattr(thing, "__dict__", {}).values()]
            return self.follow(name, [f for f in held if callable(f) and f is not kind])
        if isinstance(thing, Iterator | memoryview) or not is_pure(kind.__module__):
            _refuse(f"{name}, a {_full_name(kind)}")
        self.visit_contents(name, thing)
        self.watch_each_of(thing) if hasattr(thing, "__dict__") else None
        self.follow(name, [thing()] if isinstance(thing, weakref.ref) else [])
        self.follow(name, [part for part in gc.get_referents(thing) if part is not kind])
        if isinstance(thing, attrgetter | methodcaller):
            self.name_attributes([ANY_ATTRIBUTE, ANY_METHOD])


def _reads_attributes(base: type) -> bool:
    """Say whether this is a library's class whose code, which we do not read, keeps attributes."""
    return base.__module__ == "collections" or package_of(base.__module__) == "numpy"


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")


def _refuse(what: str) -> NoReturn:
    raise NotCompiledError(
        f"it uses {what.removeprefix('builtins.')}, which is not known to be pure",
        "Do that part outside it, and pass in numbers, lists or NumPy arrays.",
    )
