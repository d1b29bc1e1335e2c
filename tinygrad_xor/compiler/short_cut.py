"""A quick test of whether a call is like an earlier one. It is for speed alone.

A small function takes a microsecond, and sorting its arguments would take ten. So for the usual
calls, on floats alone, the whole test is written out as one expression, such as

    lambda x, rest: len(rest) == 0 and type(x) is list and len(x) == 2 and ... and numbers
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from typing import Any

from .arguments import Call, is_numpy
from .watch import MISSING, Watch

FEW = 20  # so few things are tested quicker one by one than in a loop


def reader(call: Call, watch: Watch) -> Callable[[Any, tuple[Any, ...]], Any] | None:
    """Return a function of x and the further arguments. It gives a like call's numbers, or False.

    It may raise if a variable has been deleted.
    """
    scope: dict[str, Any] = {"chain": chain, "watch": watch, "MISSING": MISSING}
    is_usual = set(call.kinds) == {float} and set(map(type, call.given)) == {int}  # no keywords
    if not (is_usual and (reading := _read_arguments(call, scope))):
        return None
    tests = [f"len(rest) == {len(call.given) - 1}", *_is_unchanged(watch, scope), *reading]
    return eval(f"lambda x, rest: {' and '.join(tests)}", scope)  # type: ignore[no-any-return]


def _is_unchanged(watch: Watch, scope: dict[str, Any]) -> list[str]:
    if len(watch.variables) > 2 * FEW:
        return ["not watch.change()"]
    tests = ["not watch.change_of_contents()"] if watch.has_contents else []
    for i, (read, owner, key, held, _) in enumerate(watch.variables.values()):
        scope.update({f"read{i}": read, f"owner{i}": owner, f"held{i}": held})
        if type(owner) is dict and held is MISSING:
            tests.append(f"{key!r} not in owner{i}")
        elif type(owner) is dict:
            tests.append(f"owner{i}[{key!r}] is held{i}")
        elif held is MISSING or isinstance(owner, type) or not key.isidentifier():
            tests.append(f"read{i}(owner{i}, {key!r}, MISSING) is held{i}")
        else:
            tests.append(f"owner{i}.{key} is held{i}")
    return tests


def _read_arguments(call: Call, scope: dict[str, Any]) -> list[str]:
    """Spell tests of floats, lists of them and lists of rows, and last their numbers."""
    x = call.given[0]
    if len(call.given) == 1 and is_numpy(x) and x.dtype.kind == "f":
        scope["array"] = type(x)
        return ["type(x) is array", f"x.shape == {x.shape}", "x.dtype.kind == 'f'", "x.ravel()"]
    tests, parts, count = [], [], len(call.numbers)
    for place, given in enumerate(call.given.values()):
        name = f"rest[{place - 1}]" if place else "x"
        if place not in call.trees:  # a constant
            scope[f"given{place}"] = given
            tests.append(f"{name} is given{place}")
        elif type(given) is float:
            parts.append(name)
        elif type(given) is list and set(map(type, given)) == {float}:
            tests.append(f"type({name}) is list and len({name}) == {len(given)}")
            parts.append(f"*{name}")
        elif type(given) is list and (kinds := set(map(type, given))) in ({list}, {tuple}):
            scope[f"kinds{place}"] = [kinds.pop()] * len(given)
            scope[f"widths{place}"] = list(map(len, given))
            tests.append(f"type({name}) is list and [*map(type, {name})] == kinds{place}")
            tests.append(f"[*map(len, {name})] == widths{place}")
            parts.append(f"*chain(*{name})")
            if set(map(type, chain(*given))) != {float}:
                return []
        else:
            return []
    are_floats = [f"[*map(type, numbers)].count(float) == {count}"]
    if count < FEW:
        are_floats = [f"type(numbers[{i}]) is float" for i in range(count)]
    numbers = "x" if parts == ["*x"] else f"[{', '.join(parts)}]"
    return [*tests, f"(numbers := {numbers})", *are_floats, "numbers"]
