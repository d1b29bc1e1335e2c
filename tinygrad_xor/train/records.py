"""The outputs and weights that `fit(..., record=True)` keeps for each epoch."""

from collections.abc import Callable
from typing import Any

from ..engine import Value
from ..nn.history import OWN_COLUMNS, History
from ..nn.module import Module
from ..nn.state_dicts import arranged, numbers_in


def recorder(model: Module, history: History) -> Callable[[list[Any]], None]:
    """Return a function that adds an epoch's outputs, and the model's weights, to the history.

    Finding the weights takes longer than most epochs do, so that is done just once.
    """
    columns = _weight_columns(model.named_parameters())
    tables = arranged(model) if type(model).state_dict is Module.state_dict else None

    def record(outputs: list[Any]) -> None:
        state = numbers_in(tables) if tables else model.state_dict()
        history.record(outputs, numbers_in(columns), state)

    return record


def _weight_columns(named: dict[str, Value]) -> dict[str, Value]:
    """Head each weight's column with its label, if the labels tell them apart; else its place."""
    labels = [str(parameter.label) for parameter in named.values()]
    for names in labels, list(named):
        any_is_taken = any(n in ("", *OWN_COLUMNS) or n.startswith("output") for n in names)
        if len(set(names)) == len(names) and not any_is_taken:
            return dict(zip(names, named.values()))
    return {f"model.{name}": parameter for name, parameter in named.items()}
