"""Finding the weights that a model uses, and that no step of training would move."""

from collections.abc import Callable, Sequence
from typing import Any

from ..engine import Value, clock, topological_order
from ..nn.attributes import Path, spell, walk
from ..nn.module import Module
from ..transforms.trees import flatten


def refuse_strays(
    model: Module, trained: set[Value], began: int, calls: Sequence[Callable[[], Any]]
) -> None:
    """Raise if the model holds such a weight, unless the user left it out of `trained` by choice.

    `calls` run the model on some rows. `began` is the moment before it was first called.
    """
    lists_its_own = type(model).parameters is not Module.parameters  # and is believed
    held = held_by(model, trained, everywhere=not lists_its_own)
    findable = held_by(model, trained) if held else {}
    suspects = {v for v in held if v.op or v not in findable or v.born > began}
    # The model may merely keep a Value, such as its last result. So see whether it uses it again.
    if all(value.op for value in suspects):
        calls = calls[:1] if suspects else []
    for call in calls:
        for value in older_nodes(next(clock), call()):
            if value in suspects and value in held_by(model, trained, everywhere=True):
                raise ValueError(f"the model's {spell(held[value])} {_fault(value, findable)}")


def older_nodes(moment: int, output: Any) -> list[Value]:
    """List the `Value`s from before that moment which went into a model's output."""
    outputs = [leaf for leaf in flatten(output)[0] if isinstance(leaf, Value)]
    return [node for node in topological_order(*outputs, since=moment) if node.born < moment]


def held_by(model: Module, skip: set[Value], everywhere: bool = False) -> dict[Value, Path]:
    """Return the `Value`s that a model holds, but for those in `skip`, with the way to each."""
    found = walk(model, Module, skip, everywhere)
    return {v: path for path, v in found if isinstance(v, Value) and v not in skip}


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
