"""Find all that a function can read besides its arguments.

The search starts at the function. It follows the variables and globals that its code names, the
attributes that any code found so far names, and the contents of containers. It reads the code of
your own functions and classes, and takes that of the well-known libraries on trust.
"""

from __future__ import annotations

import dis
import gc
import os
import random
import sys
import weakref
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, MappingView, Sequence
from functools import lru_cache, partial
from operator import attrgetter, methodcaller
from types import CodeType, FunctionType, MappingProxyType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from ..engine import Value
from ..operation import Op, Primitive
from ..plumbing.arrays import is_array
from .watch import ATOMS, MISSING, Variable, Watch

OURS = __name__.partition(".")[0]
STANDARD_LIBRARY = os.path.dirname(dis.__file__)
PURE = {OURS, "math", "operator", "_operator", "builtins"}
TRUSTED = {"numpy", "scipy", "pandas", "torch", "jax", "jaxlib", "sklearn", "matplotlib", "numba"}
TRUSTED |= {"pytest", "_pytest", "hypothesis", "IPython", "ipykernel", "tqdm"}

# What code may be up to, if it uses one of these names
READS_ANY_ATTRIBUTE = {"getattr", "vars", "__dict__", "attrgetter", "asdict", "astuple", "replace"}
READS_ANY_ATTRIBUTE |= {"copy", "deepcopy", "parameters", "named_parameters", "state_dict"}
ASKS_WHAT_IS_THERE = {"getattr", "hasattr", "vars", "__dict__", "except"}
CALLS_ANY_METHOD = {"getattr", "methodcaller"}
LOOKS_BEYOND_NUMBERS = {"type", "id", "open", "input", "next", "hasattr", "eval", "is", "except"}
TELLS_INT_FROM_FLOAT = {"isinstance", "type", "__class__", "hasattr", "str", "repr", "match"}
MAKES_RANDOMNESS = {"default_rng", "Random", "RandomState", "SystemRandom", "urandom", "secrets"}
KEYWORDS = {"IS_OP": "is", "PUSH_EXC_INFO": "except", "MATCH_CLASS": "match"}  # they count as names
GLOBAL_GENERATORS = [
    ("random", "getstate", "setstate"),
    ("numpy.random", "get_state", "set_state"),
    ("torch", "get_rng_state", "set_rng_state"),
]
HEAP_TYPE = 1 << 9  # among the flags of a class
ANY_ATTRIBUTE, ANY_METHOD, ANY_MISSING = "any attribute", "any method", "any missing attribute"


def watch(*roots: object) -> Watch:
    """Take a snapshot of what can be reached from these functions and objects."""
    return _Search(roots).found


class _Search:
    def __init__(self, roots: Sequence[object]) -> None:
        self.found = Watch()
        self.pending: list[tuple[str, object]] = []
        self.classes: set[type] = set()
        self.library_modules: list[dict[str, Any]] = []
        self.named: set[str] = set()  # the attributes that some code may read
        self.waiting: dict[str, list[list[Callable[[], None]]]] = defaultdict(list)  # the others
        seen: dict[int, object] = {id(MISSING): MISSING}
        self.follow("an argument", roots)
        while self.pending:
            name, thing = self.pending.pop()
            if type(thing) not in ATOMS and type(thing) is not CodeType and id(thing) not in seen:
                seen[id(thing)] = thing
                self.visit(name, thing)
        if self.found.is_open:  # a library's code may draw from a global generator
            for module, get, put in GLOBAL_GENERATORS:
                if library := sys.modules.get(module):
                    self.found.add_generator(getattr(library, get), getattr(library, put))

    def follow(self, name: str, things: Sequence[object]) -> None:
        self.pending += [(name, thing) for thing in reversed(things) if type(thing) is not float]

    def watch(self, variable: Variable) -> None:
        self.pending.append((variable.name, self.found.add_variable(variable)))

    def visit(self, name: str, thing: Any) -> None:
        if type(thing) is list or type(thing) is dict:
            self.follow(name, self.found.add_container(name, thing))
        elif isinstance(thing, Value):
            self.found.values.append(thing)
            self.visit_attributes(vars(thing))
            self.when_named(
                "label", partial(self.watch, Variable("label", "label", owner=thing)), ""
            )
        elif isinstance(thing, FunctionType):
            self.visit_function(thing)
        elif isinstance(thing, ModuleType):
            self.visit_module(thing)
        elif isinstance(thing, type):
            self.name_attributes(["__init__"] if _is_own(thing) else [])
            self.visit_class(thing)
        elif isinstance(thing, Op):
            self.follow(
                name, (thing.forward, *thing.partials) if isinstance(thing, Primitive) else ()
            )
        elif isinstance(thing, attrgetter | methodcaller):
            self.name_attributes([ANY_ATTRIBUTE, ANY_METHOD])
        elif isinstance(thing, partial):
            self.follow(name, (thing.func, thing.args, thing.keywords))
        elif isinstance(thing, MappingProxyType | MappingView):  # a window on a dict
            self.follow(name, gc.get_referents(thing))
        elif isinstance(thing, weakref.ref):
            self.follow(name, [thing()])
        elif isinstance(thing, property):
            self.follow(name, (thing.fget, thing.fset))
        elif hasattr(type(thing), "__func__") or hasattr(type(thing), "__self__"):  # a method
            self.follow(name, [getattr(thing, key, None) for key in ("__func__", "__self__")])
        elif is_array(thing) or isinstance(thing, bytearray | array):
            self.found.is_open = True
            self.follow(name, self.found.add_array(name, thing))
        elif not self.visit_generator(thing):
            self.visit_object(name, thing)

    def visit_function(self, function: FunctionType) -> None:
        code, module = function.__code__, function.__globals__.get("__name__") or ""
        cells = zip(code.co_freevars, function.__closure__ or ())
        captured = [
            Variable(key, "cell_contents", owner=c) for key, c in cells if key != "__class__"
        ]
        if _is_library(module):  # it may wrap a function of the user's, as grad(f) does
            self.found.is_open |= _package(module) not in PURE
            wrapped = vars(function).get("__wrapped__")
            is_jit = _package(module) == OURS and wrapped is not None
            self.follow(code.co_name, [wrapped, *[v.read() for v in captured if not is_jit]])
            if _package(module) == OURS:  # as a Neuron reads its w and b
                self.name_attributes([key for key in _names_in(code).attributes if key[0] != "_"])
            return

        names = _names_in(code)
        for key in "__code__", "__defaults__", "__kwdefaults__":
            if getattr(function, key):
                self.watch(Variable(code.co_name, key, owner=function))
        for variable in captured + [Variable(k, k, function.__globals__) for k in names.globals]:
            self.watch(variable)
        for key in names.imports:
            beside = f"{function.__globals__.get('__package__')}.{key}".rstrip(".")
            self.follow(key, [sys.modules.get(key), sys.modules.get(beside)])
        self.visit_attributes(vars(function))

        used = {*names.attributes, *names.globals, *names.imports}
        self.name_attributes(names.attributes)
        self.name_attributes([ANY_ATTRIBUTE] if used & READS_ANY_ATTRIBUTE else [])
        self.name_attributes([ANY_METHOD] if used & CALLS_ANY_METHOD else [])
        self.name_attributes([ANY_MISSING] if used & ASKS_WHAT_IS_THERE else [])
        self.name_attributes(["__init__"] if used & {"type", "__class__"} else [])
        self.found.is_open |= bool(names.imports or used & LOOKS_BEYOND_NUMBERS)
        self.found.asks_for_types |= bool(used & TELLS_INT_FROM_FLOAT)
        if used & MAKES_RANDOMNESS and code.co_name != "__init__":
            self.found.makes_randomness = min(used & MAKES_RANDOMNESS)

    def visit_module(self, module: ModuleType) -> None:
        if not _is_library(module.__name__):
            return self.visit_attributes(vars(module))
        # Its names stay put, but may lead to a generator, as random.gauss does.
        self.found.is_open |= _package(module.__name__) not in PURE
        self.library_modules.append(vars(module))
        self.follow(module.__name__, [vars(module).get(key) for key in sorted(self.named)])

    def visit_class(self, kind: type) -> None:
        if kind in self.classes:
            return
        self.classes.add(kind)
        own = [base for base in kind.__mro__ if _is_own(base)]

        for base in own:
            self.when_named(ANY_MISSING, partial(self.found.add_object, vars(base)), ANY_MISSING)

        def visit_member(key: str, member: object) -> None:
            self.follow(key, [member])
            for base in own:  # each of them, since any could come to override it
                self.watch(Variable(f"{base.__name__}.{key}", key, vars(base), base))

        for base in kind.__mro__:
            for key, member in (
                vars(base).items() if base in own or _package(base.__module__) == OURS else ()
            ):
                if key[:2] != "__" or key in ("__init__", "__eq__"):
                    self.when_named(key, partial(visit_member, key, member), ANY_METHOD)
                elif isinstance(member, FunctionType) and key != "__repr__":  # such as __call__
                    visit_member(key, member)

    def visit_generator(self, thing: Any) -> bool:
        """Say whether this is a source of random numbers, and if so, keep an eye on it."""
        if isinstance(thing, random.SystemRandom):
            self.found.makes_randomness = "SystemRandom"
        elif isinstance(thing, random.Random):
            self.found.add_generator(thing.getstate, thing.setstate)
        elif _package(type(thing).__module__) not in TRUSTED:
            return False
        elif hasattr(thing, "bit_generator"):
            source = thing.bit_generator
            self.found.add_generator(lambda: source.state, partial(setattr, source, "state"))
        elif hasattr(thing, "get_state") and hasattr(thing, "set_state"):
            self.found.add_generator(thing.get_state, thing.set_state)
        else:
            return False
        return True

    def visit_object(self, name: str, thing: Any) -> None:
        kind = type(thing)
        package = "" if _is_own(kind) else _package(kind.__module__)
        if isinstance(thing, tuple | frozenset):
            self.follow(name, list(thing))
        elif isinstance(thing, list | dict | set | deque):
            self.follow(name, self.found.add_container(name, thing))
        else:
            self.found.is_open |= _is_library(package) and package != OURS
        if package in TRUSTED and hasattr(thing, "__name__"):  # a function, such as np.exp
            held = [*gc.get_referents(thing), *getattr(thing, "__dict__", {}).values()]
            return self.follow(name, [f for f in held if callable(f)])  # as np.vectorize holds one
        self.visit_class(kind)
        if type(attributes := getattr(thing, "__dict__", None)) is dict:
            # Code that we do not read may use any attribute. But the standard library's loggers,
            # locks and pools change theirs all the time, and those have no bearing on a result.
            is_data = not _is_standard(package) or package in ("types", "argparse")
            are_all_read = package in TRUSTED or isinstance(thing, Mapping | Sequence)
            self.visit_attributes(attributes, are_all_read)
            self.follow(name, [attributes.get("__wrapped__"), attributes.get("func")])
            if is_data:
                self.found.add_object(attributes)
        for base in kind.__mro__ if hasattr(kind, "__slots__") else ():
            for key, member in vars(base).items():
                if type(member) is MemberDescriptorType:
                    self.when_named(key, partial(self.watch, Variable(key, key, owner=thing)))

    def visit_attributes(self, attributes: dict[str, Any], are_all_read: bool = False) -> None:
        self.when_named(ANY_MISSING, partial(self.found.add_object, attributes), ANY_MISSING)
        for key in list(attributes):
            if are_all_read:
                self.watch(Variable(key, key, attributes))
            elif key[:2] != "__":
                self.when_named(key, partial(self.watch, Variable(key, key, attributes)))

    def when_named(self, key: str, action: Callable[[], None], group: str = ANY_ATTRIBUTE) -> None:
        """Do this as soon as some code turns out to use the attribute `key`, or its whole group."""
        if key in self.named or group in self.named:
            return action()
        once = [action]
        self.waiting[key].append(once)
        self.waiting[group].append(once)

    def name_attributes(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key not in self.named:
                self.named.add(key)
                self.follow(key, [module.get(key) for module in self.library_modules])
                for once in self.waiting.pop(key, ()):
                    while once:
                        once.pop()()


class _Names(NamedTuple):
    globals: list[str]
    attributes: list[str]
    imports: list[str]


@lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> _Names:
    """List the names that some code uses, with the functions and comprehensions within it."""
    names = _Names([], [], [])
    for instruction in dis.get_instructions(code):
        if instruction.opcode in dis.hasname:
            is_global = "GLOBAL" in instruction.opname or instruction.opname == "LOAD_NAME"
            kind = 2 if instruction.opname == "IMPORT_NAME" else 0 if is_global else 1
            names[kind].append(instruction.argval)
        elif instruction.opname == "CONTAINS_OP" or instruction.opname == "COMPARE_OP":
            names.attributes.append("__eq__")
        elif instruction.opname in KEYWORDS:
            names.attributes.append(KEYWORDS[instruction.opname])
    for inner in code.co_consts:
        for ours, theirs in zip(names, _names_in(inner) if isinstance(inner, CodeType) else ()):
            ours += theirs
    return _Names(*[sorted(set(found)) for found in names])


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _is_library(module: object) -> bool:
    package = _package(module)
    return package == OURS or package in TRUSTED or _is_standard(package)


def _is_standard(package: str) -> bool:
    """Say whether this is of the standard library, and not a user's own wave.py, say."""
    path = getattr(sys.modules.get(package), "__file__", None) or STANDARD_LIBRARY
    return package in sys.stdlib_module_names and path.startswith(STANDARD_LIBRARY)


def _is_own(kind: type) -> bool:
    """Say whether the user wrote this class. One made by exec or by a factory has a false home."""
    is_made_in_python = bool(kind.__flags__ & HEAP_TYPE)
    is_homeless = is_made_in_python and kind.__module__ in ("builtins", "types", "abc")
    return is_homeless or not _is_library(kind.__module__)
