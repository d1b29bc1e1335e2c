"""Finding the weights that a model uses, and that no step of training would move."""

import warnings
from types import FunctionType, ModuleType
from typing import Any

from ..compiler.known import LIBRARIES, package_of
from ..engine import Value, clock, topological_order
from ..nn.attributes import COMPUTED, Opener, Path, attributes_of, opener_of, spell, walk
from ..nn.module import Module
from ..operation import Op
from ..transforms.trees import flatten
from .data import some_positions
from .objective import Objective

ROWS_TRIED = 100  # to see whether the model uses a weight that it hides
MADE_LATE = (
    "was made on the first call that needed it, so the optimizer lacks it: "
    "make it in __init__, or call the model on the data before you make the optimizer"
)
HIDDEN = (
    "would be neither trained nor saved, since parameters() does not look in a set, a plain "
    "object or a class attribute: keep it on self, alone or in a list, dict or Module"
)


def refuse_untrainable(objective: Objective, trained: set[Value]) -> None:
    """Raise if the model holds such a weight, unless it was left out of `trained` by choice."""
    model = objective.model
    findable = _held_by(model, trained)
    lists_its_own = type(model).parameters is not Module.parameters  # and is believed
    held = findable if lists_its_own else _held_by(model, trained, everywhere=True)
    faults = {}
    rows_to_try = 1
    for value in held:
        if value.op:  # most often it is just the model's last result
            faults[value] = COMPUTED
        elif value not in findable:
            faults[value] = HIDDEN
            rows_to_try = max(rows_to_try, ROWS_TRIED)
        elif value.born > objective.began:
            faults[value] = MADE_LATE
            rows_to_try = len(objective.inputs)
    if not faults:
        return

    # The model may merely keep a Value. So see whether it uses one, and then still holds it.
    for row in some_positions(objective.inputs, rows_to_try):
        before_the_call = next(clock)
        for value in _older_nodes(before_the_call, objective.output(row)):
            if value in faults and value in _held_by(model, trained, everywhere=True):
                raise ValueError(f"the model's {spell(held[value])} {faults[value]}")


def warn_of_outside_weights(objective: Objective, trained: set[Value]) -> None:
    """Say so if the model uses a weight that it does not hold, such as a global variable."""
    used = _older_nodes(objective.began, objective.first_outputs)
    fixed = [value for value in used if value.op is None and value not in trained]
    held = _held_by(objective.model, trained, everywhere=True) if fixed else {}  # so by choice
    if outside := [value for value in fixed if value not in held]:
        warnings.warn(
            f"the model uses {outside[0]!r}, which is in none of its attributes and so is not "
            "trained. Keep it in one; or, to hold it fixed, pass an optimizer of your own",
            stacklevel=4,
        )


def _older_nodes(moment: int, output: Any) -> list[Value]:
    """List the `Value`s from before that moment which went into a model's output."""
    outputs = [leaf for leaf in flatten(output)[0] if isinstance(leaf, Value)]
    return [node for node in topological_order(*outputs, since=moment) if node.born < moment]


def _held_by(model: Module, skip: set[Value], everywhere: bool = False) -> dict[Value, Path]:
    """Return the `Value`s that a model holds, but for those in `skip`, with the way to each."""
    found = walk(model, Module, skip, _opener_of_anything if everywhere else opener_of)
    return {part: path for path, part in found if isinstance(part, Value) and part not in skip}


def _opener_of_anything(holder: type, module: type) -> Opener | None:
    """Say how to look into all that `parameters()` does, and into sets and plain objects too."""
    if issubclass(holder, set | frozenset):
        return Opener("", lambda items: dict(enumerate(items)))  # its members have no names
    usual = opener_of(holder, module)
    if usual and usual.step.startswith("["):  # a container, which has no attributes of interest
        return usual
    is_opaque = issubclass(holder, Value | Op | FunctionType | ModuleType)
    if is_opaque or package_of(holder.__module__) in LIBRARIES:  # such as a frame, or a figure
        return None
    return Opener(".{}", _all_attributes)


def _all_attributes(thing: object) -> dict[str, Any]:
    """Return an object's attributes, those of its class included."""
    found: dict[str, Any] = {}
    for owner in reversed(type(thing).__mro__[:-1]):  # all but `object`
        for name, part in vars(owner).items():
            if not name.startswith("__") and type(part) is not FunctionType:
                found[name] = part
    return found | attributes_of(thing)
