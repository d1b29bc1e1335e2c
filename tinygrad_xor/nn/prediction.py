"""A model's outputs for many rows, as floats."""

from collections.abc import Callable
from typing import Any

from ..engine import number_of
from ..jit.rows import RowFunction
from ..trees import flatten, is_array, rebuild
from .data import Row, fresh


class WrongWidthError(ValueError):
    """A neuron got more or fewer inputs than it has weights."""


def predictor(
    model: Any, rows: list[Row], passes: int = 1, jit: bool | None = None, backend: str = "auto"
) -> Callable[[], list[Any]]:
    """Return a function that predicts `rows`, compiled if being called `passes` times repays it."""

    def output(row: Row) -> Any:
        result = model(fresh(row))
        return result.tolist() if is_array(result) else result

    def with_its_row(error: Exception, position: int) -> Exception:
        is_flat = isinstance(error, WrongWidthError) and not isinstance(rows[position], list)
        hint = ". xs is a list of rows: for a single row, pass [row]" if is_flat else ""
        return reworded(error, f"xs row {position}: {error}{hint}")

    function = RowFunction(output, [rows], [model], passes=passes, jit=jit, backend=backend)
    return lambda: function.each(with_its_row)


def reworded(error: Exception, message: str) -> Exception:
    """Give one of the engine's errors a fuller message. A user's own kind is left as it is."""
    kind = ValueError if type(error) is WrongWidthError else type(error)
    is_ours = kind in (ValueError, OverflowError, ZeroDivisionError)
    return (kind(message) if is_ours else error).with_traceback(error.__traceback__)


def to_floats(result: Any) -> Any:
    """Replace each `Value` in nested lists by its number."""
    leaves, structure = flatten(result)
    return rebuild(structure, map(number_of, leaves))
