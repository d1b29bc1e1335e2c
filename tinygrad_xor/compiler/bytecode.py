"""Read from a function's bytecode which variables and attributes it uses, and where it prints."""

from __future__ import annotations

import dis
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import NamedTuple

from .known import is_library, is_output

_LOADS_ATTRIBUTE = "LOAD_ATTR", "LOAD_METHOD"
_STARTS_A_TRACE = f"{__package__}.recording"


class Use(NamedTuple):
    """A variable and the attributes that follow it, such as `np.linalg.solve`."""

    variable: str
    is_global: bool
    attributes: list[str]
    call: range  # if it is called, the offsets in the bytecode of that call with its arguments


class Names(NamedTuple):
    """What some code uses. The `words` are its attributes, and the syntax that matters to us."""

    uses: list[Use]
    words: set[str]
    imports: list[str]


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """List what some code uses, with the functions and comprehensions within it."""
    uses, words, imports = list(_uses(code)), set[str](), []
    for before, step in pairwise(_steps(code)):
        if step.opname == "IMPORT_NAME":
            imports.append(step.argval)
        elif "ATTR" in step.opname or step.opname in ("LOAD_METHOD", "IMPORT_FROM"):
            words.add(step.argval)
        elif step.opname == "IS_OP" and type(before.argval) is bool:
            words.add("is True")
        elif step.opname == "CONTAINS_OP" or step.argval in ("==", "!="):
            words.add("__eq__")
        elif step.opname == "MATCH_CLASS":
            words.add("case")
    for inner in [names_in(x) for x in code.co_consts if isinstance(x, CodeType)]:
        uses, words, imports = uses + inner.uses, words | inner.words, imports + inner.imports
    return Names(uses, words, imports)


def is_printing(frame: FrameType) -> bool:
    """Say whether the user's code is now within a call such as `print(...)` or `log.info(...)`."""
    own_frames = []
    while frame.f_back and (home := frame.f_globals.get("__name__")) != _STARTS_A_TRACE:
        if home == "logging":  # which may call a handler of the user's
            return True
        if not is_library(home) and frame.f_code.co_name not in ("<listcomp>", "<genexpr>"):
            own_frames.append(frame)
        frame = frame.f_back
    return bool(own_frames) and _is_in_output_call(own_frames[0])


def _is_in_output_call(frame: FrameType) -> bool:
    for use in _uses(frame.f_code):
        if frame.f_lasti in use.call:
            scope = frame.f_globals if use.is_global else frame.f_locals
            things = [scope.get(use.variable, frame.f_builtins.get(use.variable))]
            for key in use.attributes:
                things.append(getattr(things[-1], key, None))
            if any(map(is_output, things)):
                return True
    return False


@lru_cache(maxsize=4096)
def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


@lru_cache(maxsize=4096)
def _uses(code: CodeType) -> list[Use]:
    """Go through the code backwards, so that a variable comes after its attributes and its call."""
    uses, attributes = [], list[str]()
    call_ends: dict[object, int] = {}  # by where the call starts in the source
    for step, after in reversed(list(pairwise(_steps(code)))):
        kind, place = step.opname, step.positions
        start = place and place.col_offset is not None and (place.lineno, place.col_offset)
        is_global = kind.endswith("_GLOBAL") or kind == "LOAD_NAME"
        if start and kind.startswith("CALL") and after.opname not in _LOADS_ATTRIBUTE:
            call_ends[start] = after.offset
        elif kind == "COPY" and after.opname.startswith("STORE"):  # := lets a number out of a call
            call_ends.clear()
        elif is_global or "LOAD_FAST" in kind or "DEREF" in kind:
            name = step.argval[-1] if type(step.argval) is tuple else step.argval
            call = range(step.offset, call_ends.pop(start, 0))
            uses.append(Use(name, is_global, attributes, call))
        attributes = [step.argval, *attributes] if kind in _LOADS_ATTRIBUTE else []
    return uses[::-1]
