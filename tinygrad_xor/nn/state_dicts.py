"""A model's weights under PyTorch's names, and in its shapes."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from math import inf
from typing import Any

from ..engine import Value, number_of
from ..plumbing.floats import as_list, assign, describe
from ..plumbing.settings import read_setting
from .attributes import Path, spell, walk
from .embedding import Embedding
from .layers import MLP, Layer, Neuron
from .module import Module, paths_of

NUMBERED_KEY = r"(?P<prefix>.*?)(?P<number>0|[1-9][0-9]*)\.(?P<table>weight|bias)"


def arranged(model: Module) -> dict[str, Any]:
    """Return the parameters themselves, arranged as `state_dict` arranges their numbers."""
    parts: list[tuple[Path, Any]] = []
    in_tables: set[Value] = set()
    for path, thing in walk(model, Module, skip=in_tables):
        tables = tables_of(thing)
        values = {*chain(*tables.get("weight", ()), tables.get("bias", ()))}
        if not values <= in_tables:  # a layer's neurons come after it, and add nothing
            parts += [((path, ".{}", key), table) for key, table in tables.items()]
            in_tables |= values
    if not in_tables.issuperset(model.parameters()):
        parts += [(path, p) for p, path in paths_of(model).items() if p not in in_tables]
    state: dict[str, Any] = {}
    for path, part in parts:
        key = spell(path, dotted=True)
        if state.setdefault(key, part) is not part:
            raise ValueError(f"two of this model's parts would have the key {key!r}: rename one")
    return state


def tables_of(part: object) -> dict[str, list[Any]]:
    """Arrange a layer as PyTorch does: a row of weights for each neuron, and biases if any."""
    if isinstance(part, Embedding):
        return {"weight": part.weight}
    if not isinstance(part, Neuron | Layer):
        return {}
    neurons = part.units()
    weights = [neuron.w for neuron in neurons]
    biases = [neuron.b for neuron in neurons]
    has_biases = any(isinstance(b, Value) or b != 0 for b in biases)
    return {"weight": weights, "bias": biases} if has_biases else {"weight": weights}


def numbers_in(part: Any) -> Any:
    """Copy dicts and lists of `Value`s as floats."""
    if isinstance(part, dict):
        return {key: numbers_in(table) for key, table in part.items()}
    if isinstance(part, Value | float) or (listed := as_list(part)) is None:
        return number_of(part)
    return [x.data if type(x) is Value else numbers_in(x) for x in listed]


def load(model: Module, state: Mapping[str, Any]) -> None:
    """Set all of a model's weights, or none."""
    if not isinstance(state, Mapping):
        raise ValueError(f"expected a dict such as state_dict() gives, got {describe(state)}")
    own = arranged(model)
    if isinstance(model, MLP) and own.keys() != state.keys():
        state = _renumbered(state)
    if own.keys() != state.keys():
        missing = [key for key in own if key not in state]
        unknown = [key for key in state if key not in own]
        raise ValueError(f"the keys do not fit this model: missing {missing}, unknown {unknown}")
    changes: dict[Value, float] = {}
    for key in own:
        for parameter, number in _pair_up(own[key], state[key], key):
            if changes.setdefault(parameter, number) != number:
                raise ValueError(f"{key} gives a shared weight a second, different number")
    assign(list(changes), list(changes.values()))


def _pair_up(own: Any, given: Any, key: str) -> Iterator[tuple[Value, float]]:
    """Match nested lists of parameters with nested lists of numbers."""
    if isinstance(own, Value):
        yield own, read_setting(given, key, -inf)
    elif (parts := as_list(own)) is not None:  # else the user has made this weight a constant
        listed = as_list(given)
        if listed is None or len(listed) != len(parts):
            got = describe(given) if listed is None else len(listed)
            raise ValueError(f"{key} must be a list of {len(parts)} for this model, got {got}")
        for i, (part, numbers) in enumerate(zip(parts, listed)):
            yield from _pair_up(part, numbers, f"{key}[{i}]")


def _renumbered(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """Rename keys that differ only in a layer's number to ours. Others stay, to be refused."""
    matches = [match for key in state if (match := re.fullmatch(NUMBERED_KEY, str(key)))]
    if len(matches) < len(state) or len({match["prefix"] for match in matches}) > 1:
        return state
    numbers = sorted({int(match["number"]) for match in matches})
    renamed = {}
    for match in matches:
        layer = numbers.index(int(match["number"]))
        renamed[f"layers.{layer}.{match['table']}"] = state[match.string]
    return renamed
