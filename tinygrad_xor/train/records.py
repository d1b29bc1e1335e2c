"""The weights that `fit(..., record=True)` keeps after each epoch."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..engine import Value
from ..nn.history import OWN_COLUMNS
from ..nn.module import Module
from ..nn.state_dicts import arranged, numbers_in


def weight_reader(model: Module) -> Callable[[], tuple[dict[str, float], dict[str, Any]]]:
    """Return a function that reads the weights for `History.record`, without a search each time."""
    columns, state = _weight_columns(model.named_parameters()), arranged(model)
    has_its_own = type(model).state_dict is not Module.state_dict
    read_state = model.state_dict if has_its_own else partial(numbers_in, state)
    return lambda: ({name: p.data for name, p in columns.items()}, read_state())


def _weight_columns(named: dict[str, Value]) -> dict[str, Value]:
    """Head each weight's column with its label, if the labels tell them apart; else its place."""
    for names in [str(p.label) for p in named.values()], list(named):
        is_taken = [n in ("", *OWN_COLUMNS) or n.startswith("output") for n in names]
        if len(set(names)) == len(names) and not any(is_taken):
            return dict(zip(names, named.values()))
    return {f"model.{name}": parameter for name, parameter in named.items()}
