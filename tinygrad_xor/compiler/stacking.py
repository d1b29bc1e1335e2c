"""Stack the results of `vmap`'s rows. A tuple or a dict gets one stack for each of its parts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn

from ..arrays import to_array
from ..numpy_support.conversions import for_numpy
from ..plumbing.arrays import is_array
from ..transforms.trees import flatten, paths, rebuild
from .forms import put_together
from .rows import Found


def in_lists(results: list[Any]) -> Any:
    """Stack the results of all the rows in lists."""
    if not (results and isinstance(results[0], tuple | dict)):
        return results
    keys = _keys_of(results[0])
    for row, result in enumerate(results):
        if set(_keys_of(result)) != set(keys):
            _refuse(row)
    _, structure = flatten(results[0], is_leaf=lambda part: part is not results[0])
    return rebuild(structure, [in_lists([result[key] for result in results]) for key in keys])


def _keys_of(result: Any) -> list[Any]:
    if isinstance(result, dict):
        return list(result)
    return list(range(len(result))) if isinstance(result, tuple) else [None]


def in_arrays(count: int, groups: Iterable[tuple[int, Found]]) -> Any:
    """Stack the results of `count` rows in arrays. Each group comes with the start of its slice.

    What Numba has found goes straight into the stacks, and never passes through Python's floats.
    """
    import numpy as np

    stacks: dict[Any, Any] = {}  # by the keys that lead to them
    for start, (path, rows, found) in groups:
        # One row's result shows the shapes and dtypes of all in its group.
        outputs = np.asarray(found) if path else found
        sample = put_together(path.form, outputs[0]) if path else found
        parts, structure = flatten(sample, is_leaf=_makes_one_array)
        arrays = dict(zip(paths(structure), map(np.asarray, for_numpy(parts))))
        if not stacks:
            stacks = {key: np.empty((count, *x.shape), x.dtype) for key, x in arrays.items()}
            outer = structure
        if arrays.keys() != stacks.keys():
            _refuse(start + rows[0])
        places = slice(rows.start, rows.stop) if type(rows) is range else rows
        column = 0
        for key, array in arrays.items():
            if array.shape != stacks[key].shape[1:]:
                _refuse(start + rows[0])
            # As in np.stack, a row with a float turns a stack of ints into floats.
            stacks[key] = stacks[key].astype(np.result_type(stacks[key], array), copy=False)
            if path:
                block = outputs[:, column : column + array.size]
                column += array.size
                array = block.reshape(len(rows), *array.shape)
            stacks[key][start:][places] = array
    # An array that holds Values must be one of ours, on which NumPy's functions work.
    finished = [
        to_array(list(x.flat), x.shape) if x.dtype == object else x for x in stacks.values()
    ]
    return rebuild(outer, finished) if count else np.zeros(0)


def _makes_one_array(part: object) -> bool:
    is_container = isinstance(part, list | tuple | dict)
    return not is_container or _shape_of(part) is not None


def _shape_of(part: Any) -> tuple[int, ...] | None:
    """Return the shape of a number, or of lists of numbers that would make an array."""
    if not isinstance(part, list):
        return None if isinstance(part, tuple | dict) or is_array(part) else ()
    shapes = set(map(_shape_of, part))
    inner = shapes.pop() if len(shapes) == 1 else None
    return None if inner is None else (len(part), *inner)


def _refuse(row: int) -> NoReturn:
    raise ValueError(f"row {row} gives a result of another shape than the others: cannot stack")
