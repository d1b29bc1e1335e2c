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

from .arrays import to_array
from .engine import Value, wide_node
from .operation import Op, Unlisted, flat
from .ops import DOT, exp, log1p, maximum, minimum
from .plumbing.arrays import is_array
from .plumbing.floats import describe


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
    a, b = _in_order(a, "dot"), _in_order(b, "dot")
    if len(a) != len(b):
        raise ValueError(f"dot needs two lists of one length, got {len(a)} and {len(b)}")
    return DOT(*a, *b, start)


def lookup(table: Sequence[Any], index: Any) -> Any:
    """Return `table[index]`: a number, or a row as a new list. A negative index is an error.

    Under `jit` and `fit`, one trace serves every index, where `table[index]` needs one for each.

    >>> lookup([[1.0, 2.0], [3.0, 4.0]], 1)
    [3.0, 4.0]
    """
    if not hasattr(index.__class__, "__index__"):
        raise TypeError(f"an index must be a whole number, got {describe(index)}")
    if not 0 <= index < len(table):
        raise IndexError(f"the index must be from 0 to {len(table) - 1}, got {index}")
    if hasattr(index, "pick_from"):  # the compiler's stand-in for a number
        return index.pick_from(table)
    return list(table[index]) if hasattr(table[0], "__len__") else table[index]


@overload
def logsumexp(xs: Iterable[float]) -> float: ...  # type: ignore[overload-overlap]
@overload
def logsumexp(xs: Iterable[Value | float]) -> Value: ...
def logsumexp(xs: Iterable[Any]) -> Any:
    """Return log(exp(xs[0]) + exp(xs[1]) + ...), without overflow.

    >>> logsumexp([1000, 0])
    1000.0
    """
    if not (xs := _in_order(xs, "logsumexp")):
        raise ValueError("logsumexp needs at least one number, got none")
    return LOGSUMEXP(*xs)


@overload
def softmax(xs: Iterable[float]) -> list[float]: ...  # type: ignore[overload-overlap]
@overload
def softmax(xs: Iterable[Value | float]) -> list[Value]: ...
def softmax(xs: Iterable[Any]) -> Any:
    """Turn scores into probabilities: exp(x) / sum(exp(xs)) for each x. An array gives an array.

    >>> softmax([1000, 1000])
    [0.5, 0.5]
    """
    scores = _in_order(xs, "softmax")
    if not scores:
        raise ValueError("softmax needs at least one number, got none")
    if all(isinstance(score, float | int) for score in scores):
        ps = list(_probabilities(scores))
    elif type(first := _softmax_op(0)(*scores)) is not Value:  # as under jit, which notes each
        ps = [first, *[_softmax_op(i)(*scores) for i in range(1, len(scores))]]
    else:  # the nodes share their inputs, and most will never be asked for their n slopes
        sources, numbers = first.sources, first.numbers
        ps = [
            wide_node(_softmax_op(i), p, sources, numbers, _SlopesOnDemand(i, numbers))
            for i, p in enumerate(_probabilities(numbers))
        ]
    return to_array(ps, (len(ps),)) if is_array(xs) else ps


def _in_order(numbers: Iterable[Any], name: str) -> tuple[Any, ...]:
    """Refuse what Python would go through by its keys, or in no set order."""
    if type(numbers) is not list and isinstance(numbers, Mapping | Set | bytes):
        raise TypeError(
            f"{name} takes lists of numbers, got {describe(numbers)}: for a dict, pass its values()"
        )
    return tuple(numbers)


# Softmax ignores a shift of all its inputs, so the shift has no slope. exp is 0 well above -1e4.
shifted = Op("shifted", lambda x, top: max(x - top, -1e4), lambda x, top, out: 1.0, flat)

_latest: tuple[Sequence[Any], list[Any]] = ((), [])  # all the results of one softmax ask for this


def _probabilities(scores: Sequence[Any]) -> list[Any]:
    global _latest
    known, ps = _latest
    if len(known) != len(scores) or not all(map(is_, known, scores)):
        weights = _relative_weights(scores)[1]
        total = _sum(weights)
        _latest = scores, (ps := [weight / total for weight in weights])
    return ps


def _relative_weights(scores: Sequence[Any]) -> tuple[Any, list[Any]]:
    """Return the top score, and exp(score - top) for each, which cannot overflow."""
    top = reduce(maximum, scores)
    return top, [exp(shifted(score, top)) for score in scores]


def _sum(terms: Sequence[Any]) -> Any:
    return DOT(*terms, *[1.0] * len(terms), 0.0)


def _others(terms: Sequence[Any]) -> list[Any]:
    """Return for each term the sum of all the others, from running totals and no subtraction."""
    before = accumulate(terms[:-1], initial=0.0)
    after = list(accumulate(terms[:0:-1], initial=0.0))
    return [a + b for a, b in zip(before, reversed(after))]


def _top_and_rest(scores: Sequence[Any]) -> tuple[Any, Any]:
    """Return logsumexp in two parts, since adding them would round a small rest away."""
    top, weights = _relative_weights(scores)
    return top, log1p(reduce(minimum, _others(weights)))  # the top's own weight is 1


def _logsumexp(*scores: Any) -> Any:
    top, rest = _top_and_rest(scores)
    return top + rest


LOGSUMEXP = Op("logsumexp", _logsumexp, gradient=lambda *arguments: softmax(arguments[:-1]))


class SoftmaxOp(Unlisted):
    """Result number `index` of a softmax."""

    def __init__(self, index: int) -> None:
        super().__init__("softmax", self._probability, gradient=self._slopes)
        self.index = index

    def _probability(self, *scores: Any) -> Any:
        return _probabilities(scores)[self.index]

    def _slopes(self, *arguments: Any) -> list[Any]:
        i, ps = self.index, softmax(arguments[:-1])
        minus_p = -ps[i]
        slopes = [minus_p * q for q in ps[:i] + ps[i + 1 :]]
        slopes.insert(i, ps[i] * _sum(ps[:i] + ps[i + 1 :]))
        return slopes


_softmax_op = cache(SoftmaxOp)


class _SlopesOnDemand:
    """The slopes of one result of a softmax, as a list that is filled when it is first read."""

    def __init__(self, index: int, scores: Sequence[float]) -> None:
        self.op, self.scores = _softmax_op(index), scores

    @cached_property
    def slopes(self) -> Sequence[float]:
        return self.op.slopes((*self.scores, None), ())

    def __iter__(self) -> Iterator[float]:
        return iter(self.slopes)

    def __getitem__(self, position: int) -> float:
        return self.slopes[position]


def _cross_entropy(*numbers: Any) -> Any:
    n = len(numbers) // 2  # the scores, then the target's probabilities
    top, rest = _top_and_rest(numbers[:n])
    # Each target comes first in its product, so that a 0 keeps a hopeless score from overflowing.
    halves = [top / 2 - score / 2 for score in numbers[:n]]
    return 2 * DOT(*numbers[n:], *halves, 0.0) + _sum(numbers[n:]) * rest


def _cross_entropy_slopes(*arguments: Any) -> list[Any]:
    n = len(arguments) // 2
    scores, targets = arguments[:n], arguments[n:-1]
    ps, total = softmax(scores), _sum(targets)
    by_score = [p * (total - t) - t * rest for p, t, rest in zip(ps, targets, _others(ps))]
    top, rest = _top_and_rest(scores)
    return by_score + [top - score + rest for score in scores]


CROSS_ENTROPY = Op("cross_entropy", _cross_entropy, gradient=_cross_entropy_slopes)
