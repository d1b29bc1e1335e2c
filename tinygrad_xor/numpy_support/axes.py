"""The library's own functions on arrays: entry by entry, or along an axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from ..arrays import to_array
from ..lists import Axis
from ..operation import Op
from .containers import Array, as_objects


def map_entries(op: Op, operands: Sequence[Any]) -> Any:
    """Apply an operation to each entry of arrays, which are broadcast as for a ufunc."""
    columns = np.broadcast_arrays(*map(as_objects, operands))
    results = list(map(op, *[column.flat for column in columns]))
    shape = columns[0].shape
    return to_array(results, shape) if shape else results[0]


def reduce_along(function: Callable[[list[Any]], Any], xs: Any, axis: Axis) -> Any:
    """Give each lane of an array to a function that makes one number of it."""
    lanes, shape, _ = _lanes(xs, axis)
    results = list(map(function, lanes))
    return to_array(results, shape) if shape else results[0]


def map_along(function: Callable[[list[Any]], list[Any]], xs: Any, axis: Axis) -> Any:
    """Give each lane of an array to a function that returns a new lane for its place."""
    lanes, _, places = _lanes(xs, axis)
    results = [entry for lane in lanes for entry in function(lane)]
    return to_array(results, (len(results),))[places]


def _lanes(xs: Any, axis: Axis) -> tuple[list[list[Any]], tuple[int, ...], Array]:
    """Cut an array into lanes, which are lists of the entries that lie along the axis or axes.

    Also return the shape of the other axes, and each entry's place among those of all the lanes.
    """
    array = as_objects(xs)
    axes = np.arange(array.ndim) if axis is None else np.atleast_1d(axis)
    last_axes = range(-len(axes), 0)
    moved = np.moveaxis(array, axes, last_axes)
    kept = array.ndim - len(axes)
    lanes = moved.reshape(prod(moved.shape[:kept]), prod(moved.shape[kept:])).tolist()
    places = np.moveaxis(np.arange(array.size).reshape(moved.shape), last_axes, axes)
    return lanes, moved.shape[:kept], places
