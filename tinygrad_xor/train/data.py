"""Data as people hold them, checked and turned into plain numbers.

Lists, tuples, iterators, NumPy arrays and pandas tables all come through `read_rows`.
Rows count by position, from 0, whatever a table's index says.
"""

from math import isfinite
from typing import Any

from ..plumbing.floats import as_list, describe, finite, is_time
from .frames import check_same_order, column_names, is_labelled

Row = Any  # a number, or a list of rows

MAX_ROW_DEPTH = 32


def read_rows(data: Any, name: str, any_shape: bool = False) -> list[Row]:
    """Return a list of numbers, or of equally long lists of numbers. Ints stay ints.

    With `any_shape`, rows may differ in length, and may hold lists in their turn.
    """
    # A frame's own array would turn its columns of ints into floats.
    listed = _parts(data.astype(object) if is_labelled(data) else data, name)
    if listed is None:
        raise ValueError(f"{name} must be a list, array or table of rows, got {describe(data)}")
    rows: list[Row] = []
    place: list[int] = []
    try:
        for row in listed:
            rows.append(_read(row, place, MAX_ROW_DEPTH if any_shape else 1))
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} {_spell(data, len(rows), place)} {error}") from None
    for position, row in enumerate(() if any_shape else rows):
        if row == [] or _shape(row) != _shape(rows[0]):
            expected = f"row 0 is {_shape(rows[0])}" if position else "a row needs a number"
            raise ValueError(f"{name} row {position} is {_shape(row)}, but {expected}")
    return rows


def read_samples(
    xs: Any, ys: Any, any_shape: bool = False, prefix: str = ""
) -> tuple[list[Row], list[Row]]:
    """Return inputs and targets, as many of one as of the other."""
    check_same_order(xs, ys, prefix)
    inputs = read_rows(xs, f"{prefix}xs", any_shape)
    targets = read_rows(ys, f"{prefix}ys", any_shape)
    if len(inputs) != len(targets):
        raise ValueError(
            f"{prefix}xs has {len(inputs)} rows but ys has {len(targets)}: give one target each"
        )
    if not inputs:
        raise ValueError(f"{prefix}xs and ys are empty: give at least one row")
    if all(type(y) is list and len(y) == 1 and type(y[0]) is not list for y in targets):  # a column
        targets = [target for [target] in targets]
    return inputs, targets


def fresh(row: Row) -> Row:
    """Copy a row for the user's code, which may change it."""
    return [fresh(x) if type(x) is list else x for x in row] if type(row) is list else row


def some_positions(rows: list[Row], most: int) -> range:
    """Pick up to `most` rows from all over the data, for a check that need not see every one."""
    return range(0, len(rows), 1 + (len(rows) - 1) // most)


def _read(part: Any, place: list[int], depth: int) -> Row:
    """Copy a number, or lists of numbers. After an error, `place` leads to the bad one."""
    items = None if type(part) is float or type(part) is int else _parts(part, "it")
    if items is None or depth == 0:
        number = finite(part)
        is_int = isinstance(part.tolist() if hasattr(part, "tolist") else part, int)
        return int(part) if is_int else number
    if set(map(type, items)) <= {float, int} and isfinite(sum(items)):  # usual, and much quicker
        return list(items)
    row = []
    for position, item in enumerate(items):
        place.append(position)
        row.append(_read(item, place, depth - 1))
        place.pop()
    return row


def _parts(data: Any, name: str) -> list[Any] | None:
    """Like `as_list`, but refuse NumPy's dates, which it would turn into counts of nanoseconds."""
    if is_time(data):
        raise ValueError(f"{name} holds times ({data.dtype}): convert them to numbers, as of days")
    return as_list(data)


def _shape(row: Row) -> str:
    return f"a list of {len(row)}" if isinstance(row, list) else "a single number"


def _spell(data: Any, row: int, place: list[int]) -> str:
    """Name a cell by its position, and in a pandas table by its own labels too."""
    label = data.index[row] if is_labelled(data) else row
    text = f"row {row}" if str(label) == str(row) else f"row {row} (index {label})"
    if place and (names := column_names(data)):
        return f"{text}, column {names[place[0]]}:"
    return f"{text}: in column {place[0]}," if place else f"{text}:"
