"""Call the user's function itself, with no compiled code, under the engine's number rules."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from math import isfinite
from traceback import walk_tb
from types import NoneType
from typing import Any

from ..engine import Value, clock
from ..plumbing.arrays import is_array
from ..plumbing.floats import finite
from ..transforms.derivatives import fresh_variables, settle
from ..transforms.trees import check_leaves, flatten, is_foreign_array
from .forms import Contents, listed, put_together
from .known import OURS, package_of
from .program import FAULTS, NotCompiledError


class EagerCall:
    """f on a copy of x, which messages call `name`. `others` are the objects in its arguments.

    The copy is of plain numbers. Only if that goes wrong does f get `Value`s, since on those an
    error names its operation, and an overflow raises where floats would give inf.
    """

    def __init__(self, f: Callable[[Any], Any], x: Any, name: str, others: Sequence[object]):
        contents = Contents()
        self.f, self.x, self.form = f, x, contents.add(x)
        self.numbers = listed(contents.numbers())
        self.can_repeat = not any(isinstance(thing, Iterator) for thing in others)
        if contents.objects or not isfinite(sum(self.numbers)):
            check_leaves(*flatten(x, name, _is_leaf), name, _refuse_a_bad_number)

    def result(self, detach: bool = False) -> Any:
        """Return what f returns. It holds `Value`s only where they depend on one from outside."""
        start = next(clock)
        copy = put_together(self.form, self.numbers[:])
        try:
            result = self.f(copy)
        except AttributeError as error:
            treats_x_as_a_value = isinstance(error.obj, float | int) and error.name in dir(Value)
            if not (treats_x_as_a_value and self.can_repeat):  # as x.exp() does
                raise
            result = self._on_values()
        except FAULTS:
            self.raise_the_engines_error()
            raise
        if result is None and leaves_of(copy) != leaves_of(self.x):  # its only work would be lost
            raise NotCompiledError("it changes argument 0 in place", "Return the new numbers.")
        leaves = leaves_of(result)
        if any(map(_has_gone_wrong, leaves)):
            self.raise_the_engines_error()
        has_values = any(isinstance(leaf, Value) for leaf in leaves)
        return settle(result, start, detach) if has_values else result

    def raise_the_engines_error(self) -> None:
        """Call f on `Value`s, and if a number goes wrong there, raise that error."""
        try:
            with suppress(TypeError, AttributeError):  # it needs plain numbers, as an index does
                if self.can_repeat:
                    self._on_values()
        except FAULTS as error:
            *_, (frame, _) = walk_tb(error.__traceback__)
            if package_of(frame.f_globals.get("__name__")) == OURS:  # and not the user's own
                raise error from None

    def _on_values(self) -> Any:
        numbers = [kind(x) for kind, x in zip(self.form.number_types(), self.numbers)]
        with fresh_variables(numbers) as variables:
            return self.f(put_together(self.form, variables[:]))


def leaves_of(data: Any, kept_whole: Container[int] = ()) -> list[Any]:
    """List the numbers and other things within lists, tuples, dicts and NumPy's arrays.

    `kept_whole` has the ids of any containers that are not to be opened.
    """
    return flatten(data, "the result of f", lambda x: id(x) in kept_whole or _is_leaf(x))[0]


def _is_leaf(thing: object) -> bool:
    is_container = isinstance(thing, list | tuple | dict) or is_array(thing)
    return not is_container or is_foreign_array(thing)


def _has_gone_wrong(leaf: Any) -> bool:
    return issubclass(type(leaf), complex) or (issubclass(type(leaf), float) and not isfinite(leaf))


def _refuse_a_bad_number(leaf: object) -> None:
    """Let a model or a `Value` pass, and refuse what can only be meant for a number."""
    if issubclass(type(leaf), float | complex | str | NoneType):
        finite(leaf)
