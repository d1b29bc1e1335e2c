"""What a run notes on its model, and how a run that is refused leaves no trace."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..nn.history import History
from ..nn.initialisation import note_as_fitted
from ..nn.layers import Layer
from ..nn.module import Module
from ..plumbing.floats import assign
from .objective import Objective

NOTES = ("input_columns", "_target_columns", "data_scale")


def note_columns(objective: Objective) -> None:
    """Let the model remember its columns' names. Refuse targets that have changed places."""
    before = objective.model._target_columns or []
    now = objective.target_names
    if any(name != old and name in before for name, old in zip(now, before)):
        raise ValueError(
            f"ys has the columns {now}, but the model's outputs were fitted to {before}: "
            "put them in that order, or pass an array to go by position"
        )
    vars(objective.model).update(input_columns=objective.input_names, _target_columns=now or before)


@contextmanager
def guarded(model: Module, history: History, modules: list[Module]) -> Iterator[None]:
    """Let any error carry the history, and let one in the first epoch change nothing.

    That epoch meets every row, so it doubles as the check of the data.
    """
    optimizer = history.optimizer
    weights = [parameter.data for parameter in optimizer.params]
    state = getattr(optimizer, "state", None)
    notes = {name: getattr(model, name) for name in NOTES if hasattr(model, name)}
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) and not history:
            assign(optimizer.params, weights)
            vars(model).update(notes)
            if state is not None:
                optimizer.state = state
        vars(error)["history"] = history
        raise
    finally:
        for module in modules:
            if history and isinstance(module, Layer):
                note_as_fitted(module)
        optimizer.zero_grad()  # or the next backward() would add to the last batch's gradient
