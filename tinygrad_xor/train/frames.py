"""What the labels of a pandas table mean for training. pandas itself is never imported."""

from collections import Counter
from typing import Any

from ..plumbing.floats import describe


def is_labelled(data: Any) -> bool:
    """Say whether this is a frame or a series."""
    return hasattr(data, "iloc")


def column_names(data: Any) -> list[str] | None:
    """Return a frame's column labels as text, and None for any other data."""
    return list(map(str, data.columns)) if is_labelled(data) and data.ndim == 2 else None


def by_name(data: Any, wanted: list[str] | None, name: str) -> Any:
    """Put a frame's columns in the `wanted` order. Data without labels go by position."""
    if wanted and isinstance(data, list | tuple) and any(map(is_labelled, data)):
        return [row_by_name(row, wanted, name) for row in data]
    given = column_names(data)
    return data.iloc[:, _positions(given, wanted, name)] if wanted and given else data


def row_by_name(row: Any, wanted: list[str] | None, name: str) -> Any:
    """Do the same for one row of a frame, which is a series."""
    if wanted and is_labelled(row) and row.ndim == 1:
        return row.iloc[_positions(list(map(str, row.index)), wanted, name)]
    return row


def _positions(given: list[str], wanted: list[str], name: str) -> list[int]:
    # pandas numbers the columns of a plain array 0, 1, 2 and so on. Those are not real names.
    is_numbered = any(names == list(map(str, range(len(names)))) for names in (given, wanted))
    if given == wanted or (is_numbered and set(given).isdisjoint(wanted)):
        return list(range(len(given)))
    times_given, times_wanted = Counter(given), Counter(wanted)
    for column in wanted:
        if column not in times_given:
            raise ValueError(
                f"{name} lacks the column {column!r}, which the model was fitted on; it has "
                f"{describe(given)}. To go by position instead, pass its .to_numpy()"
            )
        if times_given[column] > 1 or times_wanted[column] > 1:
            raise ValueError(f"the columns of {name} cannot be matched: two are named {column!r}")
    position = {column: i for i, column in enumerate(given)}
    return [position[column] for column in wanted]


def check_same_order(xs: Any, ys: Any, prefix: str) -> None:
    """Refuse two tables that hold the same rows in different orders, as after sorting one."""
    if is_labelled(xs) and is_labelled(ys) and not xs.index.equals(ys.index):
        labels, others = list(xs.index), list(ys.index)
        if labels != others and Counter(labels) == Counter(others):
            raise ValueError(
                f"the indexes of {prefix}xs and ys differ in order, so rows would get the wrong "
                "targets: pass ys.loc[xs.index] to pair them by label, or ys.to_numpy() by position"
            )
