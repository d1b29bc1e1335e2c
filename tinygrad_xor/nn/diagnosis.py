"""The ways for training to fail in silence, and the checks that speak up instead.

Before a run: a weight that the model uses, and that no step would move. After it: a loss that
has run away, and a model that gives one answer to everything.
"""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any

from ..engine import Value, clock, number_of, topological_order
from ..trees import flatten
from .data import some_positions
from .members import Path, spell, walk
from .module import Module
from .objective import Objective
from .scaling import is_raw

LOWER_THE_RATE = "If it diverged, lower the learning rate (lr) or scale the data down."


def check_weights(objective: Objective, trained: Iterable[Value], is_default: bool) -> None:
    """Refuse a model that uses a weight which would stay as it is, unless the user chose that."""
    model, trained = objective.model, set(trained)
    held = _held(model, trained, everywhere=type(model).parameters is Module.parameters)
    findable = _held(model, trained) if held else {}
    suspects = {v for v in held if v.op or v not in findable or v.born > objective.began}
    # The model may merely keep a Value, such as its last result. So see whether it uses it again.
    rows = 100 if any(v.op is None for v in suspects) else 1
    for position in some_positions(objective.inputs, rows) if suspects else ():
        for value in _older_nodes(next(clock), flatten(objective.output(position))[0]):
            if value in suspects and value in _held(model, trained, everywhere=True):
                raise ValueError(f"the model's {spell(held[value])} {_fault(value, findable)}")

    used = _older_nodes(objective.began, objective.first_outputs)
    outside = [v for v in used if v.op is None and v not in trained and v not in held]
    if outside and is_default and type(model).parameters is Module.parameters:
        warnings.warn(
            f"the model uses {outside[0]!r}, which is in none of its attributes and so is not "
            "trained. Keep it in one; or, to hold it fixed, pass an optimizer of your own",
            stacklevel=3,
        )


def _held(model: Module, skip: set[Value], everywhere: bool = False) -> dict[Value, Path]:
    found = walk(model, Module, skip, everywhere)
    return {v: path for path, v in found if isinstance(v, Value) and v not in skip}


def _older_nodes(moment: int, outputs: list[Any]) -> list[Value]:
    """List the `Value`s from before that moment which went into these outputs."""
    nodes = topological_order(*[v for v in outputs if isinstance(v, Value)], since=moment)
    return [node for node in nodes if node.born < moment]


def _fault(weight: Value, findable: dict[Value, Path]) -> str:
    if weight.op:
        return (
            f"was computed (by {weight.op}), so it cannot be trained: "
            "write Value(0.1 * number), not 0.1 * Value(number)"
        )
    if weight in findable:
        return (
            "was made on the first call, so the optimizer lacks it: "
            "make it in __init__, or call the model before you make the optimizer"
        )
    return (
        "would be neither trained nor saved, since parameters() does not look in a set, a plain "
        "object or a class attribute: keep it on self, alone or in a list, dict or Module"
    )


def check_divergence(objective: Objective, losses: list[float], is_mean: bool) -> None:
    """Raise if the loss has exploded, or is high and has long done nothing but rise."""
    first, last = losses[0], losses[-1]
    if last <= max(abs(first), 1.0):
        return
    # A trained model starts so low that any bump is large beside it. Answering 0 is a fairer bar.
    largest = max(map(abs, flatten(objective.targets)[0]), default=0.0)
    of_zero = max(largest * largest, 1.0) * (1 if is_mean else len(objective.targets))
    is_rising = len(losses) > 20 and all(a < b for a, b in pairwise(losses[-21:]))
    if last > max(abs(first), of_zero) * (2 if is_rising else 10_000):
        raise OverflowError(
            f"the loss grew from {first:.3g} to {last:.3g} by epoch {len(losses)}. {LOWER_THE_RATE}"
        )


def warn_if_constant(objective: Objective, is_scaled: bool) -> None:
    """Say so if the model has learned nothing about its inputs, and say what may cure that."""
    if not _predicts_a_constant(objective):
        return
    cure = "Try a new model with another learning rate, activation, init or seed"
    inputs = [flatten(row)[0] for row in objective.inputs]  # a table, even if rows hold vectors
    if not is_scaled and (is_raw(inputs) or is_raw([flatten(y)[0] for y in objective.targets])):
        cure = (
            "The data are far from unit scale: start again with a new model, and standardise them "
            "(subtract each column's mean, divide by its spread). For an MLP, scale=True does that"
        )
    warnings.warn(f"the model predicts one constant, though the targets vary. {cure}", stacklevel=3)


def _predicts_a_constant(objective: Objective) -> bool:
    """Say whether rows with different inputs and different targets all get the same output."""
    inputs, targets = objective.inputs, objective.targets
    unlike = (i for i, y in enumerate(targets) if y != targets[0] and inputs[i] != inputs[0])
    if (other := next(unlike, None)) is None:
        return False
    positions = [other, *some_positions(inputs, 12)[1:]]
    numbers = flatten([targets[i] for i in (0, *positions)])[0]
    if not numbers:
        return False
    tolerance = (max(numbers) - min(numbers)) / 1000

    def outputs(position: int) -> list[float]:
        return list(map(number_of, flatten(objective.output(position))[0]))

    with suppress(ValueError, TypeError, ArithmeticError):  # as for outputs of different lengths
        first = outputs(0)
        pairs = (pair for i in positions for pair in zip(first, outputs(i), strict=True))
        return all(abs(a - b) <= tolerance for a, b in pairs)
    return False
