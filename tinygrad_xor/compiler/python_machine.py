"""The machine of the Python back end. `backends.Machine` says what each of its methods does."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import chain, filterfalse
from math import isfinite
from operator import add
from random import Random
from typing import Any

from ..nn.optimizers import Optimizer, State
from ..nn.units import Units, restore, standardise
from . import printer
from .backends import Part
from .forms import listed
from .program import FAULTS, Program
from .table import Table

WORK_PER_CALL = 5_000_000  # operands times rows: about a tenth of a second of training


class PythonMachine:
    name = "python"
    most_rows = 100_000
    gradient: tuple[Sequence[float], float]

    def __init__(self, slots: int) -> None:
        self.paths: list[tuple[int, Any]] = []  # a shape of row, and the code for it
        self._slots = slots

    def add(self, program: Program, shape: int, rows_at_once: float) -> None:
        code, _ = printer.summed(program, self._slots) if self._slots else printer.each(program)
        self.paths.append((shape, code))
        self.most_rows = min(self.most_rows, WORK_PER_CALL // (1 + program.size))

    def set_rows(self, table: Table) -> None:
        self.table = table
        self._numbers_of = listed(table.numbers).__getitem__

    def run(self, rows: Sequence[int], weights: list[float]) -> tuple[list[Part], list[int]]:
        parts: list[Part] = []
        left = self.table.grouped(rows)
        for path, (shape, _) in enumerate(self.paths):
            if left.get(shape):
                left[shape] = self._offer(path, left[shape], weights, parts)
        return parts, list(chain(*left.values()))

    def _offer(self, path: int, rows: Any, weights: list[float], parts: list[Part]) -> list[int]:
        """Add to `parts` what one path finds for these rows, and return those that it leaves."""
        _, code = self.paths[path]
        try:
            found, missed = code(map(self._numbers_of, rows), weights)
        except FAULTS:  # halve the rows until those at fault are alone
            half = len(rows) // 2
            if half == 0:
                return list(rows)
            left = self._offer(path, rows[:half], weights, parts)
            return left + self._offer(path, rows[half:], weights, parts)
        left = [rows[position] for position in missed]
        taken = list(filterfalse(set(left).__contains__, rows)) if left else rows
        if taken:
            parts.append(Part(path, taken, found))
        return left

    def load(self, weights: list[float], optimizer: Optimizer, units: Units | None) -> bool:
        self._optimizer, self._units = optimizer, units
        self._done = weights, optimizer.state  # as the last whole run of steps left them
        return True

    def train(
        self, order: Any, size: int, steps: range, is_mean: bool, target: float, losses: list[float]
    ) -> bool:
        slots, units = self._slots, self._units
        rule, settings = self._optimizer.rule, self._optimizer.settings()
        weights, (count, memory) = self._done
        weights, memory = list(weights), list(map(list, memory))  # copies, in case of an overflow
        starts = range(0, len(order), size)
        shares: list[float] = []
        for step in steps:
            start = starts[step % len(starts)]
            batch = order[start : start + size]
            parts, missed = self.run(batch, weights)
            if missed:
                break
            totals = added_up([part.found for part in parts])
            shares.append(totals.pop() / (len(order) if is_mean else 1))
            divisor = float(len(batch)) if is_mean else 1.0
            count += 1
            if units:
                standardise(slots, weights, totals, units)
                rule(slots, units.weights, units.grads, memory, count, divisor, settings)
                restore(slots, weights, units)
            else:
                rule(slots, weights, totals, memory, count, divisor, settings)
            self.gradient = totals, divisor
            if shares[-1] <= target:
                break
        if not all(map(isfinite, chain(weights, shares, *memory))):
            return False
        self._done = weights, (count, memory)
        losses += shares
        return True

    def unload(self) -> tuple[list[float], State]:
        weights, state = self._done
        return weights[: self._slots], state

    @staticmethod
    def shuffled(order: Any, rng: Random) -> Any:
        rng.shuffle(order)
        return order


def added_up(lists: list[list[float]]) -> list[float]:
    """Add up some lists of totals, entry by entry."""
    return reduce(lambda totals, more: list(map(add, totals, more)), lists)
