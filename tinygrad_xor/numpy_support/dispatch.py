"""Run NumPy code on `Value`s. There is no calculus here.

NumPy hands a call over to any argument that has `__array_ufunc__` (for np.exp, `+` and all else
that works entry by entry) or `__array_function__` (for the rest). A `Value` has both, and so has
an array of them. We run a ufunc's rule on each entry. Most other functions only move entries about
and call ufuncs, so NumPy's own code serves for them. The few that need more are replaced.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ..engine import Value, clock
from ..functions.methods import Methods
from ..operation import TABLE, Op, Rule
from .containers import Mask, as_mask, entries_from_numpy, from_numpy, plain
from .conversions import for_numpy, for_python
from .replacements import REPLACED, as_numpy_would, matmul
from .ufuncs import FUNCTIONS, OPERATORS, PREDICATES

Options = dict[str, Any]  # the keyword arguments of a call

ADVICE = "See the NumPy section of the reference for what is, and `primitive` to add a function"
UFUNC_MODULES = "numpy._core.umath", "numpy.core.umath", "scipy.special"  # NumPy 2, 1, and SciPy
_NUMPY_SCALARS = {np.float64, np.bool_}
_SCALARS = {Value, float, int, *_NUMPY_SCALARS}


def call_ufunc(_: object, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    """Run a ufunc, or a method of it such as `reduce`, on any mix of `Value`s and numbers."""
    start = next(clock)
    rule, loop = _rule_and_loop(ufunc)
    if options or method != "__call__":
        result = _call_with_options(ufunc, loop, method, inputs, options)
    elif rule and _SCALARS.issuperset(map(type, inputs)):
        result = rule(*[float(x) if type(x) in _NUMPY_SCALARS else x for x in inputs])
    else:
        result = loop(*map(plain, inputs))
    return as_mask(result) if ufunc.__name__ in PREDICATES else entries_from_numpy(result, start)


def call_function(
    _: object, function: Any, types: Sequence[type], args: Sequence[Any], options: Options
) -> Any:
    """Run any other function of NumPy's: our version if there is one, and else NumPy's own."""
    if not all(issubclass(kind, Methods | Mask | np.ndarray) for kind in types):
        return NotImplemented  # another library's array is among the arguments: it is asked next
    version = REPLACED.get(function) or partial(as_numpy_would, function)
    options = {name: for_numpy(option) for name, option in options.items()}
    start = next(clock)
    try:
        return from_numpy(version(*map(_argument, args), **options), start)
    except (TypeError, AttributeError) as error:
        name = f"{function.__module__}.{function.__name__}"
        reason = str(error).split(". ")[0]
        raise TypeError(f"{name} is not supported on Values ({reason}). {ADVICE}") from error


def _argument(x: Any) -> Any:
    """Put a single `Value` in our array. NumPy would use a plain one, which never comes back."""
    x = for_numpy(x)
    return from_numpy(plain(x)) if isinstance(x, Methods) else x


@cache
def _rule_and_loop(ufunc: Any) -> tuple[Rule | None, Any]:
    """Return what does a ufunc's job on single numbers (or None), and on arrays of objects."""
    name = ufunc.__name__
    if ufunc is np.matmul:
        return None, matmul
    if all(set(types) <= set("O->") for types in ufunc.types):  # np.vectorize makes such

        def on_pythons_numbers(*entries: Any) -> Any:
            return ufunc(*[plain(for_python(entry)) for entry in entries])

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
    result = getattr(loop, method)(*map(plain, inputs), **options)
    return result if out is None else out
