"""Data and settings as people hold them, checked and turned into plain numbers.

Lists, tuples, iterators, NumPy arrays and pandas tables all come through `read_rows`.
Rows count by position, from 0, whatever a table's index says.
"""

import operator
import random
from collections.abc import Mapping
from math import inf
from typing import Any, TypeVar

from ..floats import as_list, describe, finite

Row = Any  # a number, or a list of numbers
T = TypeVar("T")


def read_rows(data: Any, name: str, keep_ints: bool = False) -> list[Row]:
    """Return a list of numbers, or of equally long lists of numbers."""
    listed = as_list(data)
    if listed is None:
        raise ValueError(f"{name} must be a list, array or table of rows, got {describe(data)}")
    read = _finite_or_int if keep_ints else finite
    rows: list[Row] = []
    for position, row in enumerate(listed):
        cells = as_list(row)
        numbers: list[float] = []
        try:
            numbers.extend(map(read, [row] if cells is None else cells))
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name} {_place(data, position, len(numbers))}: {error}") from None
        rows.append(numbers[0] if cells is None else numbers)
        if cells == [] or _shape(rows[-1]) != _shape(rows[0]):
            expected = f"row 0 is {_shape(rows[0])}" if position else "a row needs a number"
            raise ValueError(f"{name} row {position} is {_shape(rows[-1])}, but {expected}")
    return rows


def read_samples(xs: Any, ys: Any) -> tuple[list[Row], list[Row]]:
    """Return inputs and targets, as many of one as of the other."""
    inputs, targets = read_rows(xs, "xs"), read_rows(ys, "ys", keep_ints=True)
    if len(inputs) != len(targets):
        raise ValueError(
            f"xs has {len(inputs)} rows but ys has {len(targets)}: give one target each"
        )
    if not inputs:
        raise ValueError("xs and ys are empty: give at least one row")
    if isinstance(targets[0], list) and len(targets[0]) == 1:  # a column
        targets = [target for [target] in targets]
    return inputs, targets


def fresh(row: Row) -> Row:
    """Copy a row for the user's code, which may change it."""
    return list(row) if isinstance(row, list) else row


def _finite_or_int(number: Any) -> float:
    """Check a target. A class index stays an int, so that a user's loss can index with it."""
    checked = finite(number)
    return int(checked) if hasattr(number, "__index__") and checked.is_integer() else checked


def _shape(row: Row) -> str:
    return f"a list of {len(row)}" if isinstance(row, list) else "a single number"


def _place(data: Any, row: int, column: int) -> str:
    """Name a cell by its position, and in a pandas table by its own labels too."""
    label = data.index[row] if hasattr(data, "iloc") else row
    place = f"row {row}" if str(label) == str(row) else f"row {row} (index {label})"
    return f"{place}, column {data.columns[column]}" if hasattr(data, "columns") else place


def read_count(count: Any, name: str) -> int:
    """Check a setting that counts something."""
    if isinstance(count, bool) or not hasattr(count, "__index__") or count < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, got {describe(count)}")
    return operator.index(count)


def read_setting(number: Any, name: str, at_least: float = 0, below: float = inf) -> float:
    """Check a setting such as a learning rate."""
    try:
        setting = finite(number)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from None
    if not at_least <= setting < below:
        limit = f" and below {below}" if below < inf else ""
        raise ValueError(f"{name} must be at least {at_least}{limit}, got {number}")
    return setting


def read_choice(choice: Any, name: str, options: Mapping[str, T]) -> T:
    """Look up a setting that is given by name."""
    if not isinstance(choice, str) or choice not in options:
        raise ValueError(f"unknown {name} {choice!r}: choose from {', '.join(options)}")
    return options[choice]


def read_seed(seed: Any) -> Any:
    """Return a source of random numbers: for None, the global one that `random.seed` sets."""
    if seed is None or seed is random:
        return random
    if isinstance(seed, random.Random):
        return seed
    if not hasattr(seed, "__index__"):
        raise ValueError(f"seed must be a whole number or None, got {describe(seed)}")
    return random.Random(operator.index(seed))
