"""Running a model with `.training` on or off, and putting that back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..nn.layers import ACTIVATIONS
from ..nn.module import Module, modules_in
from .data import read_data
from .objective import is_plain_network
from .prediction import predictor


@contextmanager
def mode(modules: list[Module], training: bool) -> Iterator[None]:
    """Set `.training` in these modules for the length of a `with` block."""
    before = [(module, module.training, "training" in vars(module)) for module in modules]
    try:
        for module in modules:
            if module.training is not training:
                object.__setattr__(module, "training", training)  # works in a frozen dataclass too
        yield
    finally:
        for module, old, was_its_own in before:
            if module.training is not old:
                object.__setattr__(module, "training", old)
            if not was_its_own:  # `jit` would take a new attribute for a change
                vars(module).pop("training", None)


def predict(model: Any, xs: Any, backend: str) -> list[Any]:
    """Do the work of `Module.predict`."""
    rows = read_data(xs, "xs", model.input_columns, ragged=True).rows
    # A network with no code of the user's has no use for `.training`. Threads may share it.
    is_ours = is_plain_network(model) and all(
        neuron.activation in ACTIVATIONS.values()
        for layer in getattr(model, "layers", [model])
        for neuron in layer.units()
    )
    with mode([] if is_ours else modules_in(model), training=False):
        return predictor(model, rows, backend=backend)()
