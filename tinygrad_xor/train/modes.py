"""Running a model with `.training` on or off, and putting that back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..nn.module import Module, modules_in
from .data import read_rows
from .frames import by_name
from .prediction import predictor


@contextmanager
def mode(modules: list[Module], training: bool) -> Iterator[None]:
    """Set `.training` in these modules for the length of a `with` block."""
    others = [(module, module.training) for module in modules if module.training is not training]
    try:
        for module, _ in others:
            object.__setattr__(module, "training", training)  # works in a frozen dataclass too
        yield
    finally:
        for module, before in others:
            object.__setattr__(module, "training", before)


def predict(model: Module, xs: Any, backend: str) -> list[Any]:
    """Do the work of `Module.predict`."""
    rows = read_rows(by_name(xs, model.input_columns, "xs"), "xs", any_shape=True)
    with mode(modules_in(model), training=False):
        return predictor(model, rows, backend=backend)()
