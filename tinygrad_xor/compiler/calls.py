"""The arguments of one call: the numbers that a trace takes as inputs, and a key for the rest."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from math import inf
from operator import is_
from typing import Any

from ..engine import Value
from ..transforms.derivatives import Function
from .eager import leaves_of
from .forms import Contents, Form, put_together
from .symbol import abandon_trace

# Past this many entries, an array in a further argument stays a constant. It is most likely a
# table of data, of which the function reads only a few rows.
LARGEST_FURTHER_ARRAY = 100_000

Place = int | str  # an argument's position, or its keyword
Arguments = dict[Place, Any]
StandIn = Callable[[float, type], Any]


class Call(Contents):
    """Arguments by their place. Calls with equal `.key`s differ only in their `.numbers()`.

    Only the arguments whose places are in `data` are taken apart. The others are constants.
    Of the one at the place `copied`, the function always gets a copy.
    """

    def __init__(self, given: Arguments, data: Container[Place], copied: int | None) -> None:
        Contents.__init__(self)
        self.given, self.copied = given, copied
        self.key: list[tuple[Place, Form]] = []
        for place, argument in given.items():
            if place in data:
                form = self.add(argument, inf if place == copied else LARGEST_FURTHER_ARRAY)
            else:
                form = self.add_constant(argument)
            self.key.append((place, form))

    def on_stand_ins(self, f: Callable[[Arguments], Any], stand_in: StandIn) -> Any:
        """Call f on these arguments, with `stand_in(number, its type)` for each number."""
        parts = tuple([form for _, form in self.key])
        form = Form(dict, 0, float, tuple(self.given), parts)
        given = put_together(form, list(map(stand_in, self.numbers(), form.number_types())))
        not_copied = [given[place] for place in given if place != self.copied]
        constants = set(map(id, self.objects))  # the snapshot watches those
        before = leaves_of(not_copied, constants)
        result = f(given)
        after = leaves_of(not_copied, constants)
        if len(after) != len(before) or not all(map(is_, after, before)):
            abandon_trace("it changes an argument in place", "Let it return the new numbers.")
        return result


def call_with(f: Function, given: Arguments) -> Any:
    """Call f on arguments that are given by position or by keyword, in any order."""
    keywords = {place: given[place] for place in given if isinstance(place, str)}
    return f(*map(given.get, range(len(given) - len(keywords))), **keywords)


def is_being_differentiated(objects: Sequence[object]) -> bool:
    """Say whether arguments hold nodes of a graph, as under `grad`. No trace serves those."""
    return any(isinstance(thing, Value) and thing.op for thing in objects)
