"""Finding the weights that a model uses, and that no step of training would move."""

import warnings
from collections.abc import Callable, Sequence
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from ..compiler.known import LIBRARIES, package_of
from ..engine import Value, clock, topological_order
from ..nn.attributes import COMPUTED, Opener, Path, opener_of, spell, walk
from ..nn.module import Module
from ..operation import Op
from ..transforms.trees import flatten


def refuse_untrainable(
    model: Module, trained: set[Value], began: int, calls: Sequence[Callable[[], Any]]
) -> None:
    """Raise if the model holds such a weight, unless the user left it out of `trained` by choice.

    `calls` run the model on some rows. `began` is the moment before it was first called.
    """
    lists_its_own = type(model).parameters is not Module.parameters  # and is believed
    held = _held_by(model, trained, everywhere=not lists_its_own)
    findable = _held_by(model, trained) if held else {}
    suspects = {v for v in held if v.op or v not in findable or v.born > began}
    # The model may merely keep a Value, such as its last result. So see whether it uses it again.
    if all(value.op for value in suspects):
        calls = calls[:1] if suspects else []
    for call in calls:
        for value in _older_nodes(next(clock), call()):
            if value in suspects and value in _held_by(model, trained, everywhere=True):
                raise ValueError(f"the model's {spell(held[value])} {_fault(value, findable)}")


def warn_of_outside_weights(model: Module, own: set[Value], began: int, outputs: Any) -> None:
    """Say so if the model uses a weight that it does not hold, such as a global variable."""
    others = [v for v in _older_nodes(began, outputs) if v.op is None and v not in own]
    held = _held_by(model, own, everywhere=True) if others else {}  # and fixed by choice
    if outside := [value for value in others if value not in held]:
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
    return {v: path for path, v in found if isinstance(v, Value) and v not in skip}


def _fault(weight: Value, findable: dict[Value, Path]) -> str:
    if weight.op:
        return COMPUTED
    if weight in findable:
        return (
            "was made on the first call, so the optimizer lacks it: "
            "make it in __init__, or call the model before you make the optimizer"
        )
    return (
        "would be neither trained nor saved, since parameters() does not look in a set, a plain "
        "object or a class attribute: keep it on self, alone or in a list, dict or Module"
    )


def _opener_of_anything(holder: type, kind: type) -> Opener | None:
    if issubclass(holder, set | frozenset):
        return "", lambda items: dict(enumerate(items))  # its members have no names
    if (usual := opener_of(holder, kind)) and not usual[0].startswith("."):
        return usual
    is_opaque = issubclass(holder, Value | Op | FunctionType | ModuleType)
    if is_opaque or package_of(holder.__module__) in LIBRARIES:  # such as a frame, or a figure
        return None
    return ".{}", _all_attributes


def _all_attributes(thing: Any) -> dict[str, Any]:
    """Return an object's attributes, those of its class included."""
    found: dict[str, Any] = {}
    for owner in [*type(thing).__mro__[-2::-1], thing]:  # from just below `object`
        for name, part in getattr(owner, "__dict__", {}).items():
            is_slot = type(part) is MemberDescriptorType and owner is not thing
            if not str(name).startswith("__") and type(part) is not FunctionType:
                found[name] = getattr(thing, name, None) if is_slot else part
    return found
