"""Data as people hold them, checked and turned into plain numbers.

Rows count by position, from 0, whatever a frame's index says. Ints stay ints.
"""

from math import isfinite
from typing import Any, NamedTuple

from ..plumbing.floats import as_list, describe, finite, is_time
from ..plumbing.labels import are_in_another_order
from .frames import as_frame, contents, fields_of, index_of, labels_of, row_by_name

Row = Any  # a number, or a list of rows
Rows = Any  # a list of rows, or a NumPy array

MAX_ROW_DEPTH = 32  # of lists within lists, so that a list that holds itself is refused


class Data(NamedTuple):
    """Some rows, with the names of their columns and pandas' index, if they came with those."""

    rows: Rows
    columns: list[str] | None
    labels: Any


def read_data(data: Any, name: str, wanted: list[str] | None = None, ragged: bool = False) -> Data:
    """Read rows that are all numbers, or all lists of one length. Named columns go as `wanted`.

    If `ragged`, rows may differ in length, and may hold lists in their turn.
    """
    columns = labels = None
    frame = as_frame(data, name)
    if frame is not None:
        data, columns = contents(frame, wanted, name)
        labels = index_of(frame)
    array = _sound_array(data, ragged)
    if array is not None:
        return Data(array, columns, labels)

    listed = _parts(data, name)
    if listed is None:
        raise ValueError(f"{name} must be a list, array or table of rows, got {describe(data)}")
    if not set(map(type, listed)) <= {list, tuple, float, int}:  # then the rows may have names
        first = labels_of(listed[0])
        columns = (wanted or first) if set(map(type, first)) == {str} else None
        listed = [row_by_name(row, wanted or columns, name) for row in listed]

    rows: list[Row] = []
    place: list[int] = []
    try:
        for row in listed:
            rows.append(_read(row, place, MAX_ROW_DEPTH if ragged else 1))
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} {_spell(len(rows), place, columns, labels)} {error}") from None
    if not ragged:
        _check_rows_are_alike(rows, name)
    return Data(rows, columns, labels)


def paired(xs: Data, ys: Data, prefix: str = "") -> tuple[Rows, Rows]:
    """Return the inputs and the targets, if each input has its own target."""
    inputs = xs.rows
    targets = ys.rows
    if len(inputs) != len(targets):
        raise ValueError(
            f"{prefix}xs has {len(inputs)} rows but ys has {len(targets)}: give one target each"
        )
    if not len(inputs):
        raise ValueError(f"{prefix}xs and ys are empty: give at least one row")
    have_indexes = xs.labels is not None and ys.labels is not None
    if have_indexes and are_in_another_order(xs.labels, ys.labels):
        raise ValueError(
            f"the indexes of {prefix}xs and ys differ in order, so rows would get the wrong "
            "targets: pass ys.loc[xs.index] to pair them by label, or ys.to_numpy() by position"
        )
    if type(targets) is not list:  # a column of targets counts as a flat list
        return inputs, targets[:, 0] if targets.shape[1:] == (1,) else targets
    is_column = all(type(y) is list and len(y) == 1 and type(y[0]) is not list for y in targets)
    return inputs, [target for [target] in targets] if is_column else targets


def fresh(row: Row) -> Row:
    """Copy a row, or many, as plain lists and numbers: the user's code may change what it gets."""
    if type(row) is list:
        return [fresh(x) if type(x) is list else x for x in row]
    return row.tolist() if hasattr(type(row), "dtype") else row


def some_positions(rows: Rows, most: int) -> range:
    """Pick up to `most` rows from all over the data, for a check that need not see every one."""
    return range(0, len(rows), 1 + (len(rows) - 1) // most)


def _sound_array(data: Any, ragged: bool) -> Any:
    """Check a plain NumPy array as a whole. Return None for data to be read number by number."""
    if type(data).__module__ != "numpy":
        return None
    import numpy as np

    if not (type(data) is np.ndarray and data.size and data.ndim):
        return None
    kind = np.int64 if data.dtype.kind in "biu" else np.float64  # bools, ints and unsigned ones
    is_sound = (ragged or data.ndim <= 2) and np.can_cast(data.dtype, kind)
    return data.astype(kind) if is_sound and np.isfinite(data).all() else None


def _read(part: Any, place: list[int], depth: int) -> Row:
    """Copy a number, or lists of numbers. After an error, `place` leads to the bad one."""
    items = None if type(part) in (float, int) else _parts(part, "it")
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
    """List the entries of a row or a table, or return None for a single thing."""
    if is_time(data):  # NumPy would turn them into counts of nanoseconds
        raise ValueError(f"{name} holds times ({data.dtype}): convert them to numbers, as of days")
    if fields_of(data):  # NumPy's tolist() would drop the names
        return list(data)
    return as_list(data.to_pylist() if hasattr(data, "to_pylist") else data)  # as Arrow's arrays do


def _check_rows_are_alike(rows: list[Row], name: str) -> None:
    for position, row in enumerate(rows):
        if row == [] or _shape(row) != _shape(rows[0]):
            expected = f"row 0 is {_shape(rows[0])}" if position else "a row needs a number"
            raise ValueError(f"{name} row {position} is {_shape(row)}, but {expected}")


def _shape(row: Row) -> str:
    return f"a list of {len(row)}" if isinstance(row, list) else "a single number"


def _spell(row: int, place: list[int], columns: list[str] | None, labels: Any) -> str:
    """Name a cell by its position, and in a frame by its own labels too."""
    label = row if labels is None else labels[row]
    text = f"row {row}" if str(label) == str(row) else f"row {row} (index {label})"
    if place and columns and place[0] < len(columns):
        return f"{text}, column {columns[place[0]]}:"
    return f"{text}: in column {place[0]}," if place else f"{text}:"
