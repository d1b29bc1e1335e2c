"""Run NumPy code on `Value`s. There is no calculus here.

NumPy hands a call over to any argument that has `__array_ufunc__` (for np.exp, `+` and all else
that works entry by entry) or `__array_function__` (for the rest). A `Value` has both, and so has
an array of them. We run a ufunc's rule on each entry. Most other functions only move entries about
and call ufuncs, so NumPy's own code serves for them.
"""

from __future__ import annotations

import sys
from collections import namedtuple
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..engine import Value, number_of
from ..functions.methods import Methods
from ..lists import dot
from ..operation import TABLE, Op
from ..ops import where
from . import linalg
from .ufuncs import FUNCTIONS, OPERATORS, PREDICATES, is_finite

Array = np.ndarray[Any, Any]
Slogdet = namedtuple("Slogdet", ["sign", "logabsdet"])
ADVICE = "See the NumPy section of the reference for what is, and `primitive` to add a function"
SHORT_SUM = 4  # up to this many terms, a node for each is quicker than one `dot` for all
_SCALARS = {Value, float, int, np.float64}
_as_numpy_would = np.empty(0).__array_function__
LOGIC = {np.bitwise_and: np.logical_and, np.bitwise_or: np.logical_or, np.invert: np.logical_not}


def call_ufunc(_: object, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    """Run a ufunc, or a method of it such as `reduce`, on any mix of `Value`s and numbers."""
    rule, loop = _rule_and_loop(ufunc)
    if options or method != "__call__":
        result = _call_with_options(ufunc, loop, method, inputs, options)
    elif rule and _SCALARS.issuperset(map(type, inputs)):
        return rule(*[float(x) if type(x) is np.float64 else x for x in inputs])
    else:
        result = loop(*map(_plain, inputs))
    return _as_mask(result) if ufunc.__name__ in PREDICATES else _ours(result)


def call_function(_: object, function: Any, types: Any, args: Any, options: Any) -> Any:
    """Run any other function of NumPy's: our version if there is one, and else NumPy's own."""
    # NumPy would put a single Value in a plain array, which does not come back to us.
    args = tuple([_ours(_plain(x)) if isinstance(x, Methods) else x for x in args])
    try:
        if function in _REPLACED:
            return _ours(_REPLACED[function](*args, **options))
        return _ours(_as_numpy_would(function, (np.ndarray,), args, options))
    except (TypeError, AttributeError) as error:
        name, reason = f"{function.__module__}.{function.__name__}", str(error).split(". ")[0]
        raise TypeError(f"{name} is not supported on Values ({reason}). {ADVICE}") from error


class ValueArray(Array):
    """An array of `Value`s, among which there may be plain numbers."""

    __array_ufunc__, __array_function__ = call_ufunc, call_function  # type: ignore[assignment]
    __array_priority__ = 1.0  # so that `matrix.dot(values)` is one too

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        if np.dtype(dtype) == np.float64:  # which the entries stand for already
            return self.copy() if options.get("copy", True) else self
        is_whole = np.dtype(dtype).kind in "iu"  # whole numbers have no slope to lose
        entries = np.frompyfunc(number_of, 1, 1)(_plain(self)) if is_whole else self
        return _ours(np.asarray(entries).astype(dtype, *args, **options))


class Mask(NDArrayOperatorsMixin):
    """The result of comparing arrays under jit.

    Reading an entry is a branch, so the trace would hold for one pattern alone. `np.where`, logic
    and arithmetic with `Value`s need not read them. For all else, this turns into an array of bool.
    """

    __class__ = np.ndarray  # type: ignore[assignment]  # isinstance answers as without jit
    __array_function__ = call_function

    def __init__(self, entries: Array) -> None:
        self.entries, self.shape, self.ndim = entries, entries.shape, entries.ndim
        self.dtype = np.dtype(bool)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if dtype != np.dtype(object):
            self.entries = self.entries.astype(bool, copy=False)
        return self.entries.astype(dtype or bool, copy=bool(copy))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if not options and any(isinstance(x, ValueArray | Value) for x in inputs):
            return call_ufunc(self, ufunc, method, *inputs)
        is_logic = ufunc in LOGIC or ufunc in LOGIC.values()
        if not options and is_logic and all(getattr(x, "dtype", None) == np.bool_ for x in inputs):
            return call_ufunc(self, LOGIC.get(ufunc, ufunc), method, *inputs)
        return getattr(ufunc, method)(*_read(inputs), **{k: _read(x) for k, x in options.items()})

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
    return tuple(map(_read, x)) if type(x) is tuple else x.__array__() if type(x) is Mask else x


def _as_mask(truths: Any) -> Any:
    if type(truths) is not np.ndarray or truths.dtype == bool:
        return np.bool_(truths) if type(truths) is bool else truths
    return truths.astype(bool) if set(map(type, truths.flat)) <= {bool} else Mask(truths)


def _plain(x: Any) -> Any:
    """Return an operand in a form that NumPy does not hand back to us."""
    if (kind := type(x)) is ValueArray:
        return np.asarray(x)
    if kind is np.ndarray or kind is float:
        return x
    if isinstance(x, Methods) or kind is Mask:
        return np.asarray(x, dtype=object)
    if kind.__name__ in ("MaskedArray", "matrix"):  # their operators have rules of their own
        raise TypeError(f"a {kind.__name__} is not supported with Values: use a plain np.array")
    return x


def _ours(result: Any) -> Any:
    if type(result) is np.ndarray:
        return result.view(ValueArray) if result.dtype.hasobject else result
    if type(result) is list or type(result) is tuple:
        return type(result)(map(_ours, result))
    return result


@cache
def _rule_and_loop(ufunc: Any) -> tuple[Any, Any]:
    """Return what does a ufunc's job on single numbers (or None), and on arrays of objects."""
    name = ufunc.__name__
    if ufunc is np.matmul:
        return None, _matmul
    if all(set(types) <= set("O->") for types in ufunc.types):  # np.vectorize makes such
        return None, ufunc
    # A user's own ufunc may have one of our names, and mean something else by it.
    homes = map(sys.modules.get, ["numpy._core.umath", "numpy.core.umath", "scipy.special"])
    if any(getattr(home, name, None) is ufunc for home in homes):
        if name in OPERATORS or name in ("vecdot", "matvec", "vecmat"):
            return OPERATORS.get(name), ufunc
        if rule := _quick(FUNCTIONS.get(name) or PREDICATES.get(name) or TABLE.get(name)):
            loop = np.frompyfunc(rule, ufunc.nin, 1, identity=ufunc.identity)
            return None if name in PREDICATES else rule, loop
    raise TypeError(f"the ufunc {name} is not supported on Values. {ADVICE}")


def _quick(rule: Any) -> Any:
    if isinstance(rule, Op) and len(rule.partials) == 1:
        return lambda x: x._unary(rule) if type(x) is Value else rule(x)
    return rule


def _call_with_options(ufunc: Any, loop: Any, method: str, inputs: Any, options: Any) -> Any:
    """Translate a ufunc's keywords, which were written for arrays of floats, and call it."""
    name, inputs = ufunc.__name__, list(map(_plain, inputs))
    usual = bool if name in PREDICATES else float
    if (dtype := options.pop("dtype", None)) and np.dtype(dtype) not in (usual, object):
        raise TypeError(f"{name} with dtype={np.dtype(dtype)} is not supported on Values")
    if is_masked := options.get("where", True) is not True:
        options["where"] = np.asarray(options["where"], bool)
    if method == "reduce" and (usual is bool or is_masked):
        options.setdefault("initial", ufunc.identity)  # NumPy leaves it out for objects
    if "out" not in options:
        return getattr(loop, method)(*inputs, **options)
    [out] = options.pop("out")
    if out.dtype == bool and usual is bool and method == "__call__":
        options["casting"] = "unsafe"
    elif out.dtype != object:
        raise TypeError(
            f"{name} cannot write Values into an array of {out.dtype}: write a = a + b for "
            "a += b, or make the array with np.zeros_like(x) or dtype=object"
        )
    getattr(loop, method)(*inputs, out=np.asarray(out), **options)
    return out


def _matmul(a: Any, b: Any, **options: Any) -> Any:
    """Make one node for each entry of a product, where NumPy's loop makes two for each term."""
    is_usual = type(a) is type(b) is np.ndarray and {a.ndim, b.ndim} <= {1, 2} and not options
    if not (is_usual and a.shape[-1] == len(b) > SHORT_SUM):
        return np.matmul(a, b, **options)
    rows, columns = a.reshape(-1, len(b)).tolist(), b.T.reshape(-1, len(b)).tolist()
    entries = [dot(row, column) for row in rows for column in columns]
    return np.fromiter(entries, object).reshape(a.shape[:-1] + b.shape[1:])[()]


def _dot(a: Any, b: Any, **options: Any) -> Any:
    a, b = _plain(a), _plain(b)
    return (_matmul if {np.ndim(a), np.ndim(b)} <= {1, 2} else np.dot)(a, b, **options)


def _quantile(function: Any, a: Any, q: Any, *args: Any, **options: Any) -> Any:
    return function(np.asarray(a), [q], *args, **options)[0]  # a single q fails on objects


def _where(condition: Any, *choices: Any) -> Any:
    operands = list(map(_plain, [condition, *choices]))
    if choices and type(condition) in (Mask, ValueArray):
        return np.frompyfunc(_choose, 3, 1)(*operands)
    return np.where(*operands)[()] if choices else np.where(*operands)


def _choose(condition: Any, a: Any, b: Any) -> Any:
    if type(a) is type(b) is int:  # `where` would give a float
        return b + (a - b) * (condition != 0)
    is_float = isinstance(a, float | Value) or isinstance(b, float | Value)
    if is_float and is_finite(a) and is_finite(b):
        return where(condition, a, b)
    return a if condition else b


def _on_matrices(function: Callable[..., Any], a: Any, *others: Any) -> Any:
    """Run a function of `linalg` on a matrix, or on each one of a stack."""
    arrays = [np.asarray(_plain(array), dtype=object) for array in (a, *others)]
    if (a := arrays[0]).ndim < 2 or any(x.shape[-2:-1] != a.shape[-1:] for x in arrays):
        shapes = " and ".join([str(x.shape) for x in arrays])
        raise np.linalg.LinAlgError(f"{function.__name__} needs a square matrix, got {shapes}")
    stack = np.broadcast_shapes(*[x.shape[:-2] for x in arrays])
    arrays = [np.broadcast_to(x, stack + x.shape[-2:]) for x in arrays]
    results = [function(*[x[i].tolist() for x in arrays]) for i in np.ndindex(stack)]
    return _ours(np.array(results, object).reshape(stack + np.shape(results[0]))[()])


def _solve(a: Any, b: Any) -> Any:
    if np.ndim(b) == 1 or (np.__version__ < "2" and np.ndim(b) == np.ndim(a) - 1):  # vectors
        return _on_matrices(linalg.solve, a, np.expand_dims(b, -1))[..., 0]
    return _on_matrices(linalg.solve, a, b)


_REPLACED: dict[Any, Callable[..., Any]] = {
    np.dot: _dot,
    **{f: partial(_quantile, f) for f in (np.quantile, np.percentile, np.nanpercentile)},
    np.where: _where,
    np.linalg.solve: _solve,
    np.linalg.inv: partial(_on_matrices, linalg.inv),
    np.linalg.det: partial(_on_matrices, linalg.det),
    np.linalg.cholesky: partial(_on_matrices, linalg.cholesky),
    np.linalg.slogdet: lambda a: Slogdet(*np.moveaxis(_on_matrices(linalg.slogdet, a), -1, 0)),
}
