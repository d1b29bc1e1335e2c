"""The outputs and weights that `fit(..., record=True)` keeps for each epoch."""

from functools import partial

from ..engine import Value
from ..nn.history import OWN_COLUMNS, History
from ..nn.module import Module, modules_in
from ..nn.state_dicts import arranged, numbers_in
from .modes import mode
from .objective import Objective
from .prediction import predictor


class Recorder:
    """Finds the model's weights once, and reads them into the history after each epoch."""

    def __init__(
        self, objective: Objective, history: History, epochs: int, jit: bool | None, backend: str
    ) -> None:
        model, self.history = objective.model, history
        self.modules, self.columns = modules_in(model), _weight_columns(model.named_parameters())
        self.predict = predictor(model, objective.inputs, epochs, jit, backend)
        has_its_own = type(model).state_dict is not Module.state_dict
        self.read_state = model.state_dict if has_its_own else partial(numbers_in, arranged(model))

    def begin_epoch(self) -> None:
        with mode(self.modules, training=False):
            self.outputs = self.predict()

    def end_epoch(self) -> None:
        weights = {name: parameter.data for name, parameter in self.columns.items()}
        self.history.record(self.outputs, weights, self.read_state())


def _weight_columns(named: dict[str, Value]) -> dict[str, Value]:
    """Head each weight's column with its label, if the labels tell them apart; else its place."""
    for names in [str(p.label) for p in named.values()], list(named):
        is_taken = [n in ("", *OWN_COLUMNS) or n.startswith("output") for n in names]
        if len(set(names)) == len(names) and not any(is_taken):
            return dict(zip(names, named.values()))
    return {f"model.{name}": parameter for name, parameter in named.items()}
