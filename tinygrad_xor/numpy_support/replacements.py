"""Our versions of the few functions for which NumPy's own code fails on objects, or is slow."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..engine import Value
from ..lists import dot
from ..ops import where
from . import linalg
from .containers import (
    Mask,
    ValueArray,
    as_objects,
    entries_from_numpy,
    from_numpy,
    plain,
    refusing_nan,
)
from .ufuncs import is_finite

SHORT_SUM = 4  # up to this many terms, a node for each is quicker than one `dot` for all


def as_numpy_would(function: Any, /, *args: Any, **options: Any) -> Any:
    """Run NumPy's own code for a function, without being asked again."""
    return np.empty(0).__array_function__(function, (np.ndarray,), args, options)


def matmul(a: Any, b: Any, **options: Any) -> Any:
    """Make one node for each entry of a product, where NumPy's loop makes two for each term."""
    is_usual = type(a) is type(b) is np.ndarray and {a.ndim, b.ndim} <= {1, 2} and not options
    if not (is_usual and a.shape[-1] == len(b) > SHORT_SUM):
        return np.matmul(a, b, **options)
    rows = a.reshape(-1, len(b)).tolist()
    columns = b.T.reshape(-1, len(b)).tolist()
    entries = [dot(row, column) for row in rows for column in columns]
    shape = a.shape[:-1] + b.shape[1:]
    return np.fromiter(entries, object).reshape(shape)[()]  # with no axes, [()] gives the number


def _dot(a: Any, b: Any, **options: Any) -> Any:
    a = np.asarray(plain(a))  # unlike @, np.dot ignores the labels of pandas
    b = np.asarray(plain(b))
    multiply = matmul if {a.ndim, b.ndim} <= {1, 2} else np.dot
    return multiply(a, b, **options)


def _quantile(function: Any, a: Any, q: Any, *args: Any, **options: Any) -> Any:
    return as_numpy_would(function, a, [q], *args, **options)[0]  # a single q fails on objects


def _spread(function: Any, a: Any, *args: Any, **options: Any) -> Any:
    return as_numpy_would(function, np.atleast_1d(a), *args, **options)  # a single Value fails


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if x.ndim == 1 and ord is not None:  # NumPy asks for a sum's dtype, so keep it in an array
        return as_numpy_would(np.linalg.norm, x[None], ord, 1, keepdims)[0]
    return as_numpy_would(np.linalg.norm, x, ord, axis, keepdims)


def _nan_to_num(x: Any, *args: Any, **options: Any) -> Any:
    if not np.isfinite(x).all():  # NumPy's own code leaves objects as they are
        raise TypeError("write np.where(np.isfinite(x), x, 0) in its place")
    return as_numpy_would(np.nan_to_num, x, *args, **options)


def _where(condition: Any, *choices: Any) -> Any:
    operands = map(plain, [condition, *choices])
    if not choices:
        return np.where(*operands)
    if type(condition) in (Mask, ValueArray):
        return np.frompyfunc(_choose, 3, 1)(*operands)
    return entries_from_numpy(np.where(*operands)[()])


def _choose(condition: Any, a: Any, b: Any) -> Any:
    """Return a or b, if at all possible without a branch, so that one trace serves for both."""
    if type(a) is type(b) is int:  # `where` would give a float
        return b + (a - b) * (condition != 0)
    is_float = isinstance(a, float | Value) or isinstance(b, float | Value)
    if is_float and is_finite(a) and is_finite(b):
        return where(condition, a, b)
    return a if condition else b


def _on_matrices(function: Callable[..., Any], *matrices: Any) -> Any:
    """Run a function of `linalg` on a square matrix and any others, or on each one of a stack."""
    arrays = list(map(as_objects, matrices))
    width = arrays[0].shape[-1:]
    if arrays[0].ndim < 2 or any(array.shape[-2:-1] != width for array in arrays):
        shapes = " and ".join([str(array.shape) for array in arrays])
        raise np.linalg.LinAlgError(f"{function.__name__} needs a square matrix, got {shapes}")
    stack = np.broadcast_shapes(*[array.shape[:-2] for array in arrays])
    arrays = [np.broadcast_to(array, stack + array.shape[-2:]) for array in arrays]
    results = [function(*[array[i].tolist() for array in arrays]) for i in np.ndindex(stack)]
    stacked = as_objects(results)
    return from_numpy(stacked.reshape(stack + stacked.shape[1:]))[()]


def _solve(a: Any, b: Any) -> Any:
    is_stack_of_vectors = np.__version__ < "2" and np.ndim(b) == np.ndim(a) - 1
    if np.ndim(b) == 1 or is_stack_of_vectors:
        return _on_matrices(linalg.solve, a, np.expand_dims(b, -1))[..., 0]
    return _on_matrices(linalg.solve, a, b)


def _cholesky(a: Any, upper: bool = False) -> Any:
    if upper:
        return _cholesky(a.swapaxes(-1, -2)).swapaxes(-1, -2)
    return _on_matrices(linalg.cholesky, a)


class Slogdet(NamedTuple):
    sign: Any
    logabsdet: Any


def _slogdet(a: Any) -> Slogdet:
    pairs = _on_matrices(linalg.slogdet, a)
    return Slogdet(*np.moveaxis(pairs, -1, 0))


_QUANTILES = np.quantile, np.percentile, np.nanquantile, np.nanpercentile
REPLACED: dict[Any, Callable[..., Any]] = {
    np.dot: _dot,
    **{f: partial(_quantile, f) for f in _QUANTILES},
    **{f: partial(_spread, f) for f in (np.var, np.std)},
    **{f: refusing_nan(partial(as_numpy_would, f)) for f in (np.searchsorted, np.lexsort)},
    np.nan_to_num: _nan_to_num,
    np.where: _where,
    np.linalg.norm: _norm,
    np.linalg.solve: _solve,
    np.linalg.inv: partial(_on_matrices, linalg.inv),
    np.linalg.det: partial(_on_matrices, linalg.det),
    np.linalg.cholesky: _cholesky,
    np.linalg.slogdet: _slogdet,
}
