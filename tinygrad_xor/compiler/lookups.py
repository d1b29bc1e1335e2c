"""Trace `lookup(table, index)` so that one trace serves every index.

The place of each entry is computed from the index. In a table of plain numbers, the program reads
that place of its own copy. In a table of weights, it fetches the weight that belongs there.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from operator import is_
from typing import TYPE_CHECKING, Any, NamedTuple

from ..engine import Value
from ..lists import dot
from .program import READ
from .symbol import Symbol

if TYPE_CHECKING:
    from .tracer import Trace


class Stored(NamedTuple):
    """A table that the program holds, from the place `start` on: its numbers, or their slots."""

    entries: list[Any]
    start: int
    kind: type  # float, int or Value


def pick(trace: Trace, table: Sequence[Any], index: Symbol) -> Any:
    """Return `table[index]`, a number or a row."""
    if not hasattr(table[0], "__len__"):
        return pick(trace, [[entry] for entry in table], index)[0]
    width = len(table[0])
    if set(map(len, table)) != {width}:  # rows of several lengths need a trace each
        return list(table[int(index)])
    stored = _store(trace, list(chain.from_iterable(table)))
    if stored is None:
        is_row = [index == i for i in range(len(table))]  # 1 for this row, and 0 for the others
        return [dot(is_row, column) for column in zip(*table)]
    picked = []
    for column, entry in enumerate(table[int(index.number)]):
        place = 1.0 * index * width + (stored.start + column)
        number = trace.program.table[int(place.number)]
        found = Symbol(trace, trace.program.add(READ, (place.register,)), number)
        picked.append(
            trace.fetch(found, entry) if stored.kind is Value else found.as_kind(stored.kind)
        )
    return picked


def _store(trace: Trace, entries: list[Any]) -> Stored | None:
    """Put a table in the program, once. Return None if any of its entries was computed."""
    for stored in trace.tables:
        if len(stored.entries) == len(entries) and all(map(is_, stored.entries, entries)):
            return stored
    kinds = set(map(type, entries))
    numbers, kind = entries, type(entries[0])
    if all(issubclass(kind, float) for kind in kinds):
        kind = float
    elif all(issubclass(kind, Value) for kind in kinds) and trace.slots.keys() >= set(entries):
        numbers, kind = list(map(trace.slots.get, entries)), Value
    elif kinds != {int}:
        return None
    stored = Stored(entries, len(trace.program.table), kind)
    trace.tables.append(stored)
    trace.program.table += map(float, numbers)
    return stored
