"""Read from a function's bytecode which variables and attributes it uses, and where it prints."""

from __future__ import annotations

import dis
from functools import lru_cache
from itertools import accumulate, pairwise, takewhile
from types import CodeType, FrameType
from typing import NamedTuple

from .known import is_library, is_output

_LOADS_ATTRIBUTE = "LOAD_ATTR", "LOAD_METHOD"
_KEYWORDS = {"PUSH_EXC_INFO": "except", "MATCH_CLASS": "match"}


class Use(NamedTuple):
    """A variable and the attributes that follow it, such as `np.linalg.solve`."""

    variable: str
    is_global: bool
    attributes: list[str]
    call: range  # if it is called, the offsets in the bytecode of that call with its arguments


class Names(NamedTuple):
    """What some code uses. Keywords that matter, such as `except`, count as attributes."""

    uses: list[Use]
    attributes: list[str]
    imports: list[str]


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """List what some code uses, with the functions and comprehensions within it."""
    names, steps = Names(list(_uses(code)), [], []), _steps(code)
    for before, step in pairwise(steps):
        if step.opname == "IMPORT_NAME":
            names.imports.append(step.argval)
        elif "ATTR" in step.opname or step.opname in ("LOAD_METHOD", "IMPORT_FROM"):
            names.attributes.append(step.argval)
        elif step.opname == "IS_OP" and type(before.argval) is bool:
            names.attributes.append("is True")
        elif step.opname in ("COMPARE_OP", "CONTAINS_OP"):
            names.attributes.append("__eq__")
        elif step.opname in _KEYWORDS:
            names.attributes.append(_KEYWORDS[step.opname])
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            names.uses.extend(names_in(inner).uses)
            names.attributes.extend(names_in(inner).attributes)
            names.imports.extend(names_in(inner).imports)
    return names


def is_printing(frame: FrameType | None) -> bool:
    """Say whether the user's code is within a call such as `print(...)` or `log.info(...)`."""
    while frame and is_library(frame.f_globals.get("__name__")):
        frame = frame.f_back
    for use in _uses(frame.f_code) if frame else ():
        if frame and frame.f_lasti in use.call:
            scope = frame.f_globals if use.is_global else frame.f_locals
            start = scope.get(use.variable, frame.f_builtins.get(use.variable))
            along = accumulate(use.attributes, lambda x, key: getattr(x, key, None), initial=start)
            if any(map(is_output, along)):
                return True
    return False


@lru_cache(maxsize=4096)
def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


@lru_cache(maxsize=4096)
def _uses(code: CodeType) -> list[Use]:
    steps, uses = _steps(code), []
    call_ends: dict[object, int] = {}  # by where the call starts in the source
    for i in reversed(range(len(steps) - 1)):
        step, place = steps[i], steps[i].positions
        start = place and place.col_offset is not None and (place.lineno, place.col_offset)
        is_global = step.opname.endswith("_GLOBAL") or step.opname == "LOAD_NAME"
        if start and step.opname.startswith("CALL") and steps[i + 1].opname not in _LOADS_ATTRIBUTE:
            call_ends[start] = steps[i + 1].offset
        elif is_global or "LOAD_FAST" in step.opname or "DEREF" in step.opname:
            later = map(steps.__getitem__, range(i + 1, len(steps)))
            attributes = [
                x.argval for x in takewhile(lambda x: x.opname in _LOADS_ATTRIBUTE, later)
            ]
            name = step.argval[-1] if type(step.argval) is tuple else step.argval
            uses.append(
                Use(name, is_global, attributes, range(step.offset, call_ends.pop(start, 0)))
            )
    return uses[::-1]
