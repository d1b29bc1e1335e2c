"""Frames and series of pandas, polars and Arrow, read through narwhals. Columns go by name."""

import sys
from collections import Counter
from typing import Any

from ..plumbing.floats import describe


def as_frame(data: Any, name: str) -> Any:
    """Return a frame or a series in narwhals' form, and None for any other data."""
    if not (hasattr(type(data), "to_numpy") or hasattr(type(data), "columns")):
        return None  # so lists and arrays never wait for the import
    import narwhals as nw

    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"the columns of {name} cannot be told apart. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame | nw.Series) else None


def index_of(frame: Any) -> Any:
    """Return the labels of the rows, which only pandas has, or else None."""
    import narwhals as nw

    return nw.maybe_get_index(frame)


def contents(frame: Any, wanted: list[str] | None, name: str) -> tuple[Any, list[str] | None]:
    """Return the rows, with the `wanted` columns in order, and the names of their columns."""
    if not hasattr(frame, "columns"):
        return frame.to_list(), None
    names = list(map(str, frame.columns))
    if wanted and (places := _places(names, wanted, name)):
        frame = frame[:, places]
        names = wanted
    # One array would turn a column of ints into floats. And polars can do without NumPy.
    if "numpy" in sys.modules and all(kind.is_float() for kind in frame.schema.dtypes()):
        return frame.to_numpy(), names
    columns = [column.to_list() for column in frame.iter_columns()]
    return list(map(list, zip(*columns))), names


def fields_of(data: Any) -> list[str]:
    """List the names in one of NumPy's record arrays, or in a row of one. Other data have none."""
    dtype = getattr(data, "dtype", None)
    return list(getattr(dtype, "names", None) or ())


def labels_of(row: Any) -> list[Any]:
    """List the labels of a row of a pandas frame, which is a series, or of a record array."""
    series = as_frame(row, "a row")
    index = None if series is None or hasattr(series, "columns") else index_of(series)
    return fields_of(row) if index is None else list(index)


def row_by_name(row: Any, wanted: list[str] | None, name: str) -> Any:
    """Put a row that has labels in the `wanted` order. Any other goes by position."""
    if not wanted:
        return row
    labels = list(map(str, labels_of(row)))
    fields = list(getattr(type(row), "_fields", ()))  # of a named tuple
    if fields:
        # itertuples() renames a column such as "a b" to _1. The names that it keeps show the order.
        is_in_order = all(a == b or a not in wanted for a, b in zip(fields, wanted))
        labels = [] if is_in_order and len(fields) == len(wanted) else fields
    if labels and (places := _places(labels, wanted, name)):
        cells = list(row)
        return [cells[place] for place in places]
    return row


def _places(given: list[str], wanted: list[str], name: str) -> list[int] | None:
    """Find each wanted column among the given ones, or return None if they go by position."""
    # pandas numbers the columns of a plain array 0, 1, 2 and so on. Those are not real names.
    is_numbered = any(names == list(map(str, range(len(names)))) for names in (given, wanted))
    if given == wanted or (is_numbered and set(given).isdisjoint(wanted)):
        return None
    times_given, times_wanted = Counter(given), Counter(wanted)
    for column in wanted:
        if column not in times_given:
            raise ValueError(
                f"{name} lacks the column {column!r}, which the model was fitted on; it has "
                f"{describe(given)}. To go by position instead, pass it as an array"
            )
        if times_given[column] > 1 or times_wanted[column] > 1:
            raise ValueError(f"the columns of {name} cannot be told apart: two are {column!r}")
    place = {column: i for i, column in enumerate(given)}
    return [place[column] for column in wanted]
