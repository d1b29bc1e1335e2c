"""A model's outputs for many rows, as floats."""

from collections.abc import Callable
from typing import Any

from ..compiler import to_floats, trace
from ..floats import entries
from ..tape import refuse_in_jit
from .data import Row, fresh

# Compiling costs as much as some dozens of eager calls, whatever the size of the model.
COMPILE_FROM_CALLS = 100


def predictor(model: Any, rows: list[Row], calls: int) -> Callable[[], list[Any]]:
    """Return a function that predicts `rows`, compiled if the expected `calls` repay that."""
    refuse_in_jit("predict()")

    def eager(rows: list[Row] = rows) -> list[Any]:
        predictions = []
        for position, row in enumerate(rows):
            try:
                predictions.append(to_floats(model(fresh(row))))
            except (ValueError, ArithmeticError) as error:
                is_flat = isinstance(row, float) and str(error).endswith("inputs, got 1")
                hint = ". xs is a list of rows: for a single row, pass [row]" if is_flat else ""
                raise reworded(error, f"xs row {position}: {error}{hint}") from None
        return predictions

    if calls < COMPILE_FROM_CALLS or not model._is_stock():
        return eager
    eager(rows[:1])  # so that rows of the wrong width get the same message either way
    lists = [entries(row) for row in rows]
    each = trace(model, lists[0]).each()

    def compiled() -> list[Any]:
        try:
            return list(each(lists))
        except (ValueError, ArithmeticError):
            return eager()

    return compiled


def reworded(error: Exception, message: str) -> Exception:
    """Give one of the engine's errors a fuller message. A user's own kind is left as it is."""
    is_ours = type(error) in (ValueError, OverflowError, ZeroDivisionError)
    return (type(error)(message) if is_ours else error).with_traceback(error.__traceback__)
