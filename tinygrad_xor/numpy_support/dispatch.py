"""Run NumPy code on `Value`s. There is no calculus here.

NumPy hands a call over to any argument that has `__array_ufunc__` (for np.exp, `+` and all else
that works entry by entry) or `__array_function__` (for the rest). A `Value` has both, and so has
an array of them. We run a ufunc's rule on each entry. Most other functions only move entries about
and call ufuncs, so NumPy's own code serves for them. The few that need more are at the end.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..arrays import to_array
from ..engine import Value, number_of
from ..functions.methods import Methods
from ..lists import Axis, dot
from ..operation import TABLE, Op, Rule
from ..ops import where
from . import linalg
from .conversions import for_numpy, for_python
from .ufuncs import FUNCTIONS, OPERATORS, PREDICATES, is_finite, is_nan

Array = np.ndarray[Any, Any]
Options = dict[str, Any]  # the keyword arguments of a call

TRUTHS = np.False_, np.True_
ADVICE = "See the NumPy section of the reference for what is, and `primitive` to add a function"
SHORT_SUM = 4  # up to this many terms, a node for each is quicker than one `dot` for all
LOGIC = {np.bitwise_and: np.logical_and, np.bitwise_or: np.logical_or, np.invert: np.logical_not}
UFUNC_MODULES = "numpy._core.umath", "numpy.core.umath", "scipy.special"  # NumPy 2, 1, and SciPy
_get_item = np.ndarray.__getitem__
_NUMPY_SCALARS = {np.float64, np.bool_}
_SCALARS = {Value, float, int, *_NUMPY_SCALARS}


# The two protocols


def call_ufunc(_: object, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    """Run a ufunc, or a method of it such as `reduce`, on any mix of `Value`s and numbers."""
    rule, loop = _rule_and_loop(ufunc)
    if options or method != "__call__":
        result = _call_with_options(ufunc, loop, method, inputs, options)
    elif rule and _SCALARS.issuperset(map(type, inputs)):
        result = rule(*[float(x) if type(x) in _NUMPY_SCALARS else x for x in inputs])
    else:
        result = loop(*map(_plain, inputs))
    return _as_mask(result) if ufunc.__name__ in PREDICATES else _entries_from_numpy(result)


def call_function(
    _: object, function: Any, types: Sequence[type], args: Sequence[Any], options: Options
) -> Any:
    """Run any other function of NumPy's: our version if there is one, and else NumPy's own."""
    if not all(issubclass(kind, Methods | Mask | np.ndarray) for kind in types):
        return NotImplemented  # another library's array is among the arguments: it is asked next
    version = _REPLACED.get(function) or partial(_as_numpy_would, function)
    try:
        return from_numpy(version(*map(_argument, args), **options))
    except (TypeError, AttributeError) as error:
        name = f"{function.__module__}.{function.__name__}"
        reason = str(error).split(". ")[0]
        raise TypeError(f"{name} is not supported on Values ({reason}). {ADVICE}") from error


def _as_numpy_would(function: Any, /, *args: Any, **options: Any) -> Any:
    """Run NumPy's own code for a function, without being asked again."""
    return np.empty(0).__array_function__(function, (np.ndarray,), args, options)


# The two kinds of array


def _refusing_nan(order: Callable[..., Any]) -> Callable[..., Any]:
    """Guard a function that puts entries in order. It compares objects, and so misplaces nan."""

    def guarded(*args: Any, **options: Any) -> Any:
        if any(is_nan(entry) for x in args for entry in np.ravel(_plain(x))):
            raise ValueError(
                "Values cannot be put in order together with nan: "
                "leave those entries out first, as x[~np.isnan(x)] does"
            )
        return order(*args, **options)

    return guarded


class ValueArray(Array):
    """An array of `Value`s, among which there may be plain numbers."""

    __array_ufunc__ = call_ufunc
    __array_function__ = call_function  # type: ignore[assignment]
    __array_priority__ = 1.0  # so that `matrix.dot(values)` is one too

    # np.sort, np.median, np.unique and their like all come down to these.
    sort = _refusing_nan(np.ndarray.sort)
    argsort = _refusing_nan(np.ndarray.argsort)
    partition = _refusing_nan(np.ndarray.partition)
    argpartition = _refusing_nan(np.ndarray.argpartition)
    searchsorted = _refusing_nan(np.ndarray.searchsorted)
    argmax = _refusing_nan(np.ndarray.argmax)
    argmin = _refusing_nan(np.ndarray.argmin)

    def __getitem__(self, index: Any) -> Any:
        entry = _get_item(self, index)
        is_usual = type(entry) is Value and entry._is_numpys
        return entry if is_usual else _entries_from_numpy(entry)

    def tolist(self) -> Any:
        return np.asarray(_each(for_python, self), dtype=object).tolist()

    def item(self, *index: Any) -> Any:
        return for_python(super().item(*index))

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        if np.dtype(dtype) == np.float64:  # which the entries stand for already
            return self.copy() if options.get("copy", True) else self
        is_whole = np.dtype(dtype).kind in "iu"  # whole numbers have no slope to lose
        entries = _each(number_of, self) if is_whole else self
        return from_numpy(np.asarray(entries).astype(dtype, *args, **options))


class Mask(NDArrayOperatorsMixin):
    """The result of comparing arrays under jit.

    Reading an entry is a branch, so the trace would hold for one pattern alone. `np.where`, logic
    and arithmetic with `Value`s need not read them. For all else, this turns into an array of bool.
    """

    __class__ = np.ndarray  # type: ignore[assignment]  # isinstance answers as without jit
    __array_function__ = call_function

    def __init__(self, entries: Array) -> None:
        self.entries = entries
        self.shape = entries.shape
        self.ndim = entries.ndim
        self.dtype = np.dtype(bool)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if dtype != np.dtype(object):
            self.entries = self.entries.astype(bool, copy=False)
        return self.entries.astype(dtype or bool, copy=bool(copy))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if not options and any(isinstance(x, ValueArray | Value) for x in inputs):
            return call_ufunc(self, ufunc, method, *inputs)
        is_logic = ufunc in LOGIC or ufunc in LOGIC.values()
        are_truths = all(getattr(x, "dtype", None) == np.bool_ for x in inputs)
        if not options and is_logic and are_truths:
            return call_ufunc(self, LOGIC.get(ufunc, ufunc), method, *inputs)
        options = {name: _read(option) for name, option in options.items()}
        return getattr(ufunc, method)(*_read(inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(_read(self), name)

    # fmt: off
    def __len__(self) -> int: return len(self.entries)
    def __bool__(self) -> bool: return bool(_read(self))
    def __getitem__(self, index: Any) -> Any: return _read(self)[index]
    def __setitem__(self, index: Any, truth: Any) -> None: _read(self)[index] = truth
    # fmt: on


def _read(x: Any) -> Any:
    """Turn a `Mask`, or each one in a tuple, into an array of bool."""
    if type(x) is tuple:
        return tuple(map(_read, x))
    return x.__array__() if type(x) is Mask else x


def _as_mask(truths: Any) -> Any:
    """Give the result of a comparison the type that it has for floats, or else make it a `Mask`."""
    if type(truths) is bool:
        return np.bool_(truths)
    if type(truths) is not np.ndarray or truths.dtype == bool:
        return truths
    are_known = set(map(type, truths.flat)) <= {bool, np.bool_}
    return truths.astype(bool) if are_known else Mask(truths)


# On the way to NumPy, and back


def _plain(x: Any) -> Any:
    """Return an operand in a form that NumPy does not hand back to us."""
    kind = type(x)
    if kind is np.ndarray or kind is float:
        return x
    if kind is ValueArray or kind is Mask:
        return np.asarray(x, dtype=object)
    if isinstance(x, Methods):  # np.asarray would make x itself NumPy's, and not just the result
        return np.fromiter([x], object).reshape(())
    if kind.__name__ in ("MaskedArray", "matrix"):  # their operators have rules of their own
        raise TypeError(f"a {kind.__name__} is not supported with Values: use a plain np.array")
    return x


def _argument(x: Any) -> Any:
    """Put a single `Value` in our array. NumPy would use a plain one, which never comes back."""
    x = for_numpy(x)
    return from_numpy(_plain(x)) if isinstance(x, Methods) else x


def from_numpy(result: Any) -> Any:
    """Make what NumPy found into NumPy's numbers, and an array of objects into a `ValueArray`."""
    if isinstance(result, Value):
        result._become_numpys()
    elif type(result) is float:
        return np.float64(result)
    elif type(result) is list or type(result) is tuple:
        return type(result)(map(from_numpy, result))
    elif type(result) is np.ndarray and result.dtype.hasobject:
        for entry in result.flat:
            if type(entry) is Value and not entry._is_numpys:
                entry._become_numpys()
        return result.view(ValueArray)
    return result


def _entries_from_numpy(result: Any) -> Any:
    """Like `from_numpy`, where an int is no size or axis but an entry, as np.zeros_like makes."""
    return np.int64(result) if type(result) is int else from_numpy(result)


def _each(function: Callable[[Any], Any], array: Any) -> Array:
    """Return a plain array of objects, with the function's result for each entry."""
    entries = np.asarray(_plain(array), dtype=object)
    return np.fromiter(map(function, entries.flat), object).reshape(entries.shape)


# Ufuncs


@cache
def _rule_and_loop(ufunc: Any) -> tuple[Rule | None, Any]:
    """Return what does a ufunc's job on single numbers (or None), and on arrays of objects."""
    name = ufunc.__name__
    if ufunc is np.matmul:
        return None, _matmul
    if all(set(types) <= set("O->") for types in ufunc.types):  # np.vectorize makes such

        def on_pythons_numbers(*entries: Any) -> Any:
            return ufunc(*[_plain(for_python(entry)) for entry in entries])

        return None, _loop_over(on_pythons_numbers, ufunc)
    # A user's own ufunc may have one of our names, and mean something else by it.
    if any(getattr(sys.modules.get(module), name, None) is ufunc for module in UFUNC_MODULES):
        if name in OPERATORS or name in ("vecdot", "matvec", "vecmat"):
            return OPERATORS.get(name), ufunc
        if name in PREDICATES:
            return None, _loop_over(PREDICATES[name], ufunc)
        rule = _with_short_cut(FUNCTIONS.get(name) or TABLE.get(name))
        if rule:
            return rule, _loop_over(rule, ufunc)
    raise TypeError(f"the ufunc {name} is not supported on Values. {ADVICE}")


def _loop_over(rule: Rule, ufunc: Any) -> Any:
    """Make a ufunc for objects that takes the place of this one."""
    return np.frompyfunc(rule, ufunc.nin, ufunc.nout, identity=ufunc.identity)


def _with_short_cut(rule: Rule | None) -> Rule | None:
    """Let an operation with one input go straight to the engine."""
    if isinstance(rule, Op) and len(rule.partials) == 1:
        return lambda x: x._unary(rule) if type(x) is Value else rule(x)
    return rule


def _call_with_options(
    ufunc: Any, loop: Any, method: str, inputs: Sequence[Any], options: Options
) -> Any:
    """Translate a ufunc's keywords, which were written for arrays of floats, and call it."""
    name = ufunc.__name__
    usual_type = bool if name in PREDICATES else float
    dtype = options.pop("dtype", None)
    if dtype and np.dtype(dtype) not in (usual_type, object):
        raise TypeError(f"{name} with dtype={np.dtype(dtype)} is not supported on Values")

    is_masked = options.get("where", True) is not True
    if is_masked:
        options["where"] = np.asarray(options["where"], bool)
    if method == "reduce" and (usual_type is bool or is_masked):
        options.setdefault("initial", ufunc.identity)  # NumPy leaves it out for objects

    [out] = options.pop("out", [None])
    written = inputs[0] if method == "at" else out  # np.add.at(a, ...) writes into a
    if written is not None and written.dtype != object:
        if not (written.dtype == bool and usual_type is bool and method == "__call__"):
            raise TypeError(
                f"{name} cannot write Values into an array of {written.dtype}: write a = a + b "
                "for a += b, or make the array with np.zeros_like(x, shape=...)"
            )
        options["casting"] = "unsafe"
    if out is not None:
        options["out"] = np.asarray(out)
    result = getattr(loop, method)(*map(_plain, inputs), **options)
    return result if out is None else out


def _matmul(a: Any, b: Any, **options: Any) -> Any:
    """Make one node for each entry of a product, where NumPy's loop makes two for each term."""
    is_usual = type(a) is type(b) is np.ndarray and {a.ndim, b.ndim} <= {1, 2} and not options
    if not (is_usual and a.shape[-1] == len(b) > SHORT_SUM):
        return np.matmul(a, b, **options)
    rows = a.reshape(-1, len(b)).tolist()
    columns = b.T.reshape(-1, len(b)).tolist()
    entries = [dot(row, column) for row in rows for column in columns]
    shape = a.shape[:-1] + b.shape[1:]
    return np.fromiter(entries, object).reshape(shape)[()]  # with no axes, [()] gives the number


# The library's own functions, on arrays


def map_entries(op: Op, operands: Sequence[Any]) -> Any:
    """Apply an operation to each entry of arrays, which are broadcast as for a ufunc."""
    columns = np.broadcast_arrays(*[np.asarray(for_numpy(x), dtype=object) for x in operands])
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
    array = np.asarray(_plain(xs), dtype=object)
    axes = np.arange(array.ndim) if axis is None else np.atleast_1d(axis)
    last_axes = range(-len(axes), 0)
    moved = np.moveaxis(array, axes, last_axes)
    kept = array.ndim - len(axes)
    lanes = moved.reshape(prod(moved.shape[:kept]), prod(moved.shape[kept:])).tolist()
    places = np.moveaxis(np.arange(array.size).reshape(moved.shape), last_axes, axes)
    return lanes, moved.shape[:kept], places


# Functions for which NumPy's own code fails on objects, or is slow


def _dot(a: Any, b: Any, **options: Any) -> Any:
    a = np.asarray(_plain(a))  # unlike @, np.dot ignores the labels of pandas
    b = np.asarray(_plain(b))
    multiply = _matmul if {a.ndim, b.ndim} <= {1, 2} else np.dot
    return multiply(a, b, **options)


def _quantile(function: Any, a: Any, q: Any, *args: Any, **options: Any) -> Any:
    return _as_numpy_would(function, a, [q], *args, **options)[0]  # a single q fails on objects


def _spread(function: Any, a: Any, *args: Any, **options: Any) -> Any:
    return _as_numpy_would(function, np.atleast_1d(a), *args, **options)  # a single Value fails


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if x.ndim == 1 and ord is not None:  # NumPy asks for a sum's dtype, so keep it in an array
        return _as_numpy_would(np.linalg.norm, x[None], ord, 1, keepdims)[0]
    return _as_numpy_would(np.linalg.norm, x, ord, axis, keepdims)


def _nan_to_num(x: Any, *args: Any, **options: Any) -> Any:
    if not np.isfinite(x).all():  # NumPy's own code leaves objects as they are
        raise TypeError("write np.where(np.isfinite(x), x, 0) in its place")
    return _as_numpy_would(np.nan_to_num, x, *args, **options)


def _where(condition: Any, *choices: Any) -> Any:
    operands = map(_plain, [condition, *choices])
    if not choices:
        return np.where(*operands)
    if type(condition) in (Mask, ValueArray):
        return np.frompyfunc(_choose, 3, 1)(*operands)
    return from_numpy(np.where(*operands))[()]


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
    arrays = [np.asarray(_plain(matrix), dtype=object) for matrix in matrices]
    width = arrays[0].shape[-1:]
    if arrays[0].ndim < 2 or any(array.shape[-2:-1] != width for array in arrays):
        shapes = " and ".join([str(array.shape) for array in arrays])
        raise np.linalg.LinAlgError(f"{function.__name__} needs a square matrix, got {shapes}")
    stack = np.broadcast_shapes(*[array.shape[:-2] for array in arrays])
    arrays = [np.broadcast_to(array, stack + array.shape[-2:]) for array in arrays]
    results = [function(*[array[i].tolist() for array in arrays]) for i in np.ndindex(stack)]
    stacked = np.array(results, object)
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
_REPLACED: dict[Any, Callable[..., Any]] = {
    np.dot: _dot,
    **{f: partial(_quantile, f) for f in _QUANTILES},
    **{f: partial(_spread, f) for f in (np.var, np.std)},
    **{f: _refusing_nan(partial(_as_numpy_would, f)) for f in (np.searchsorted, np.lexsort)},
    np.nan_to_num: _nan_to_num,
    np.where: _where,
    np.linalg.norm: _norm,
    np.linalg.solve: _solve,
    np.linalg.inv: partial(_on_matrices, linalg.inv),
    np.linalg.det: partial(_on_matrices, linalg.det),
    np.linalg.cholesky: _cholesky,
    np.linalg.slogdet: _slogdet,
}
