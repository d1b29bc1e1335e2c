"""Operations on whole lists: `dot`, `lookup`, `logsumexp`, `softmax`, and `cross_entropy`'s core.

Each result is a single node. The last three state their values with other operations of the
table, so the compiler needs to know nothing of them. With p = softmax(z), the slopes are

    logsumexp:      p[j]
    softmax:        p[i] * (1 - p[i]) in its own score, and -p[i] * p[j] in another
    cross_entropy:  p[j] - target[j]

For a sure winner, 1 - p would round to 0. So it is found as the sum of the other probabilities.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import cache, cached_property, reduce
from itertools import accumulate
from operator import is_
from typing import Any, overload

from .arrays import numpy_module, to_array
from .engine import Value, wide_node
from .operation import Op, Unlisted, flat
from .ops import DOT, exp, log1p, maximum, minimum
from .plumbing.arrays import is_array
from .plumbing.floats import describe

Axis = int | tuple[int, ...] | None


@overload
def dot(a: Iterable[float], b: Iterable[float], start: float = 0.0) -> float: ...  # type: ignore[overload-overlap]
@overload
def dot(
    a: Iterable[Value | float], b: Iterable[Value | float], start: Value | float = 0.0
) -> Value: ...
def dot(a: Iterable[Any], b: Iterable[Any], start: Any = 0.0) -> Any:
    """Return start + a[0]*b[0] + a[1]*b[1] + ..., as a single node.

    >>> dot([1, 2], [3, 4], start=0.5)
    11.5
    """
    a = _in_order(a, "dot")
    b = _in_order(b, "dot")
    if len(a) != len(b):
        raise ValueError(f"dot needs two lists of one length, got {len(a)} and {len(b)}")
    return DOT(*a, *b, start)


def lookup(table: Sequence[Any], index: Any) -> Any:
    """Return `table[index]`: a number, or a row as a new list. A negative index is an error.

    Under `jit` and `fit`, one trace serves every index, where `table[index]` needs one for each.

    >>> lookup([[1.0, 2.0], [3.0, 4.0]], 1)
    [3.0, 4.0]
    """
    if is_array(index) and index.shape:
        raise TypeError(
            "lookup takes one index, but got an array of them: write [lookup(table, i) for i in "
            "indexes], or table[indexes] if the table is an array"
        )
    if not hasattr(index.__class__, "__index__"):
        raise TypeError(f"an index must be a whole number, got {describe(index)}")
    if not 0 <= index < len(table):
        raise IndexError(f"the index must be from 0 to {len(table) - 1}, got {index}")
    if hasattr(index, "pick_from"):  # the compiler's stand-in for a number
        return index.pick_from(table)
    has_rows = hasattr(table[0], "__len__")
    return list(table[index]) if has_rows else table[index]


@overload
def logsumexp(xs: Iterable[float]) -> float: ...  # type: ignore[overload-overlap]
@overload
def logsumexp(xs: Iterable[Value | float]) -> Value: ...
@overload
def logsumexp(xs: Iterable[Any], axis: Axis = None) -> Any: ...
def logsumexp(xs: Iterable[Any], axis: Axis = None) -> Any:
    """Return log(exp(xs[0]) + exp(xs[1]) + ...), without overflow.

    As in SciPy, the sum is over all the entries of an array, or else along `axis`.

    >>> logsumexp([1000, 0])
    1000.0
    """
    if _needs_axes(xs, axis):
        return numpy_module("axes").reduce_along(logsumexp, xs, axis)
    return LOGSUMEXP(*_scores(xs, "logsumexp"))


@overload
def softmax(xs: Iterable[float]) -> list[float]: ...  # type: ignore[overload-overlap]
@overload
def softmax(xs: Iterable[Value | float]) -> list[Value]: ...
@overload
def softmax(xs: Iterable[Any], axis: Axis = None) -> Any: ...
def softmax(xs: Iterable[Any], axis: Axis = None) -> Any:
    """Turn scores into probabilities: exp(x) / sum(exp(xs)) for each x. An array gives an array.

    As in SciPy, the sum is over all the entries of an array, or else along `axis`.

    >>> softmax([1000, 1000])
    [0.5, 0.5]
    """
    if _needs_axes(xs, axis):
        return numpy_module("axes").map_along(softmax, xs, axis)
    ps = _softmax(_scores(xs, "softmax"))
    return to_array(ps, (len(ps),)) if is_array(xs) else ps


def _softmax(scores: Sequence[Any]) -> list[Any]:
    if all(isinstance(score, float | int) for score in scores):
        return list(_probabilities(scores))
    first = _softmax_op(0)(*scores)
    if type(first) is not Value:  # under jit, which must note each result
        return [first, *[_softmax_op(i)(*scores) for i in range(1, len(scores))]]
    # The nodes share their inputs, and most will never be asked for their n slopes.
    sources = first.sources
    numbers = first.numbers
    return [
        wide_node(_softmax_op(i), p, sources, numbers, _SlopesOnDemand(i, numbers))
        for i, p in enumerate(_probabilities(numbers))
    ]


def _needs_axes(xs: Iterable[Any], axis: Axis) -> bool:
    return axis is not None or getattr(xs, "ndim", 1) != 1


def _scores(xs: Iterable[Any], name: str) -> tuple[Any, ...]:
    scores = _in_order(xs, name)
    if not scores:
        raise ValueError(f"{name} needs at least one number, got none")
    return scores


def _in_order(numbers: Iterable[Any], name: str) -> tuple[Any, ...]:
    """Refuse what Python would go through by its keys, or in no set order."""
    if type(numbers) is not list and isinstance(numbers, Mapping | Set | bytes):
        raise TypeError(
            f"{name} takes lists of numbers, got {describe(numbers)}: for a dict, pass its values()"
        )
    return tuple(numbers)


FAR_BELOW = -1e4  # exp is 0 long before this, and stopping here keeps x - top from overflowing

# Softmax ignores a shift of all its inputs, so the shift has no slope.
shifted = Op("shifted", lambda x, top: max(x - top, FAR_BELOW), lambda x, top, out: 1.0, flat)

# The latest scores and their probabilities. Each of the n results of a softmax asks for the same.
_latest: tuple[Sequence[Any], list[Any]] = ((), [])


def _probabilities(scores: Sequence[Any]) -> list[Any]:
    global _latest
    known_scores, ps = _latest
    if len(known_scores) != len(scores) or not all(map(is_, known_scores, scores)):
        _, weights = _relative_weights(scores)
        total = _sum(weights)
        ps = [weight / total for weight in weights]
        _latest = scores, ps
    return ps


def _relative_weights(scores: Sequence[Any]) -> tuple[Any, list[Any]]:
    """Return the top score, and exp(score - top) for each, which cannot overflow."""
    top = reduce(maximum, scores)
    return top, [exp(shifted(score, top)) for score in scores]


def _sum(terms: Sequence[Any]) -> Any:
    """Add the terms up in one node."""
    ones = [1.0] * len(terms)
    return DOT(*terms, *ones, 0.0)


def _others(terms: Sequence[Any]) -> list[Any]:
    """Return for each term the sum of all the others, from running totals and no subtraction."""
    before = accumulate(terms[:-1], initial=0.0)
    after = list(accumulate(terms[:0:-1], initial=0.0))
    return [a + b for a, b in zip(before, reversed(after))]


def _top_and_rest(scores: Sequence[Any]) -> tuple[Any, Any]:
    """Return logsumexp in two parts, since adding them would round a small rest away."""
    top, weights = _relative_weights(scores)
    # The top's own weight is 1, the largest. So the sum that leaves it out is the smallest.
    all_but_the_top = reduce(minimum, _others(weights))
    return top, log1p(all_but_the_top)


def _logsumexp(*scores: Any) -> Any:
    top, rest = _top_and_rest(scores)
    return top + rest


LOGSUMEXP = Op("logsumexp", _logsumexp, gradient=lambda *arguments: _softmax(arguments[:-1]))


class SoftmaxOp(Unlisted):
    """Result number `index` of a softmax."""

    def __init__(self, index: int) -> None:
        super().__init__("softmax", self._probability, gradient=self._slopes)
        self.index = index

    def _probability(self, *scores: Any) -> Any:
        return _probabilities(scores)[self.index]

    def _slopes(self, *arguments: Any) -> list[Any]:
        others = _softmax(arguments[:-1])
        p = others.pop(self.index)
        minus_p = -p
        slopes = [minus_p * q for q in others]
        slopes.insert(self.index, p * _sum(others))
        return slopes


_softmax_op = cache(SoftmaxOp)


class _SlopesOnDemand:
    """The slopes of one result of a softmax, as a list that is filled when it is first read."""

    def __init__(self, index: int, scores: Sequence[float]) -> None:
        self.op = _softmax_op(index)
        self.scores = scores

    @cached_property
    def slopes(self) -> Sequence[float]:
        return self.op.slopes((*self.scores, None), ())

    def __iter__(self) -> Iterator[float]:
        return iter(self.slopes)

    def __getitem__(self, position: int) -> float:
        return self.slopes[position]


def _cross_entropy(*numbers: Any) -> Any:
    """Return the sum of target[j] * (logsumexp(scores) - scores[j])."""
    n = len(numbers) // 2
    scores, targets = numbers[:n], numbers[n:]
    top, rest = _top_and_rest(scores)
    # top - score could overflow for a hopeless score, even if its target is 0. Half of it cannot.
    half_gaps = [top / 2 - score / 2 for score in scores]
    return 2 * DOT(*targets, *half_gaps, 0.0) + _sum(targets) * rest


def _cross_entropy_slopes(*arguments: Any) -> list[Any]:
    n = len(arguments) // 2
    scores, targets = arguments[:n], arguments[n:-1]
    ps = _softmax(scores)
    total = _sum(targets)
    # This is p * total - target, with the sum of the other probabilities in the place of 1 - p.
    in_scores = [
        p * (total - target) - target * others
        for p, target, others in zip(ps, targets, _others(ps))
    ]
    top, rest = _top_and_rest(scores)
    in_targets = [top - score + rest for score in scores]
    return in_scores + in_targets


CROSS_ENTROPY = Op("cross_entropy", _cross_entropy, gradient=_cross_entropy_slopes)
