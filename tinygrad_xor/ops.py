"""The table of operations: all the library's calculus, but for a few entries in `nn/losses.py`.

An operation is a name, a forward function on floats, and one partial derivative per input.
A partial receives the inputs and then the result, `out`:

    Op("mul", operator.mul, lambda a, b, out: b, lambda a, b, out: a)

Partials are written with the operations of this same table, and never branch on their
arguments. Run on floats, they give a slope. Run on `Value`s, they give a graph of that slope,
which can be differentiated again, or printed as Python.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import accumulate
from typing import TYPE_CHECKING, Any, overload

from .floats import finite

if TYPE_CHECKING:
    from .engine import Value

Rule = Callable[..., Any]


class Op:
    """One differentiable operation. Call it on numbers for a float, on `Value`s for a `Value`."""

    def __init__(
        self,
        name: str,
        forward: Callable[..., float],
        *partials: Rule,
        symbol: str = "",
        gradient: Rule | None = None,
    ) -> None:
        self.name = name
        self.forward = forward
        self.partials = partials
        self.symbol = symbol  # for an operator, such as "*"
        self.gradient = gradient  # for any number of inputs: all the partials from one call

    @overload
    def __call__(self, *operands: float) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *operands: Value | float) -> Value: ...
    def __call__(self, *operands: Any) -> Any:
        if self.partials and len(operands) != len(self.partials):
            raise TypeError(f"{self} takes {len(self.partials)} input(s), got {len(operands)}")
        for operand in operands:  # finite floats go straight on to the forward function
            if type(operand) is not float or not math.isfinite(operand):
                for x in operands:
                    if hasattr(x, "_record"):  # a Value: let it add a node to its graph
                        return x._record(self, operands)
                return self(*map(self.constant, operands))
        try:
            if math.isfinite(out := self.forward(*operands)):
                return out
            raise OverflowError
        except (ArithmeticError, ValueError) as error:
            raise self.failure(operands, error) from None

    def constant(self, operand: object) -> float:
        """Check a plain-number operand."""
        try:
            return finite(operand)
        except (TypeError, ValueError, OverflowError) as error:
            raise type(error)(f"{self}: {error}") from None

    def spell(self, numbers: Sequence[float]) -> str:
        """Write out one call, such as `log(-1.0)`."""
        return f"{self}({', '.join(map(repr, numbers[:8]))}{', ...' * (len(numbers) > 8)})"

    def failure(self, numbers: Sequence[float], error: Exception) -> Exception:
        """Reword an error of the forward function, so that it names the call."""
        if isinstance(error, OverflowError):
            return OverflowError(f"{self.spell(numbers)} is too large for a float")
        kind = ZeroDivisionError if isinstance(error, ZeroDivisionError) else ValueError
        return kind(f"{self.spell(numbers)} is undefined: {error}")

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name  # pickled and copied by name, as a function is


class Primitive(Op):
    """An operation that a user wrote."""


def primitive(name: str, forward: Callable[..., float], *partials: Rule) -> Op:
    """Make an operation of your own from a function on floats and one partial per input.

    Write the partials with operators and this library's functions, not with `math` or `if`:
    then higher derivatives and `jit` work too.

    >>> hypot = primitive("hypot", math.hypot, lambda a, b, out: a / out, lambda a, b, out: b / out)
    >>> grad(lambda x: hypot(x[0], x[1]))([3, 4])
    [0.6, 0.8]
    """
    if not (isinstance(name, str) and partials and all(map(callable, (forward, *partials)))):
        raise TypeError("primitive takes a name, a forward function and one partial per input")

    def checked(rule: Rule) -> Rule:
        def run(*args: Any) -> Any:
            result = rule(*[x if hasattr(x, "_record") else finite(x) for x in args])
            if isinstance(result, complex):
                raise ValueError(f"the result is the complex number {result}")
            if isinstance(result, float) and math.isinf(result):
                raise OverflowError
            on_values = hasattr(result, "_record") and hasattr(args[-1], "_record")
            return result if on_values else finite(result)

        return run

    op = Primitive(name, checked(forward), *map(checked, partials))
    op.__module__ = sys._getframe(1).f_globals.get("__name__", "")  # where pickle will look
    return op


def flat(*args: object) -> float:
    """The partial for an input that a small nudge leaves without effect."""
    return 0.0


# Arithmetic


def _power_by_base(a: Any, b: Any, out: Any) -> Any:
    if isinstance(b, float):  # a constant, so this test is the same for every input
        return b * a ** (b - 1) if b else 0.0
    return power_term(b, a, b - 1, 0)


ADD = Op("add", operator.add, lambda a, b, out: 1.0, lambda a, b, out: 1.0, symbol="+")
SUB = Op("sub", operator.sub, lambda a, b, out: 1.0, lambda a, b, out: -1.0, symbol="-")
MUL = Op("mul", operator.mul, lambda a, b, out: b, lambda a, b, out: a, symbol="*")
# Not -a / b**2: the square overflows or vanishes long before the slope does.
DIV = Op("div", operator.truediv, lambda a, b, out: 1 / b, lambda a, b, out: -out / b, symbol="/")
POW = Op("pow", math.pow, _power_by_base, lambda a, b, out: power_term(1, a, b, 1), symbol="**")
NEG = Op("neg", operator.neg, lambda x, out: -1.0, symbol="-")
IDENTITY = Op("identity", operator.pos, lambda x, out: 1.0)


# Smooth functions


def _sigmoid(x: float) -> float:
    # 1 / (1 + exp(-x)) alone would overflow below -709, where the result equals exp(x).
    return 1.0 / (1.0 + math.exp(-x)) if x > -700.0 else math.exp(x)


def _softplus(x: float) -> float:
    # log(1 + exp(x)) overflows above 709, and rounds to 0 below -37.
    return x + math.log1p(math.exp(-x)) if x > 0.0 else math.log1p(math.exp(x))


def _normal_cdf(x: float) -> float:
    return 0.5 * math.erfc(-x / math.sqrt(2))  # (1 + erf) / 2 rounds to 0 below -8.4


exp = Op("exp", math.exp, lambda x, out: out)
log = Op("log", math.log, lambda x, out: 1 / x)
log1p = Op("log1p", math.log1p, lambda x, out: 1 / (1 + x))
sqrt = Op("sqrt", math.sqrt, lambda x, out: 0.5 / out)
sin = Op("sin", math.sin, lambda x, out: cos(x))
cos: Op = Op("cos", math.cos, lambda x, out: -sin(x))
tan = Op("tan", math.tan, lambda x, out: 1 + out * out)
atan = Op("atan", math.atan, lambda x, out: atan_slope(x))
tanh = Op("tanh", math.tanh, lambda x, out: tanh_slope(x))
sigmoid = Op("sigmoid", _sigmoid, lambda x, out: sigmoid_slope(x))
softplus = Op("softplus", _softplus, lambda x, out: sigmoid(x))
gelu = Op("gelu", lambda x: x * _normal_cdf(x), lambda x, out: normal_cdf(x) + x * normal_pdf(x))


# Functions with a kink. A comparison is an operation too, so that no partial needs an `if`.

step = Op("step", lambda x: 1.0 if x > 0.0 else 0.0, flat)
wins = Op("wins", lambda a, b: 1.0 if a > b else 0.0 if a < b else 0.5, flat, flat)

ABS = Op("abs", abs, lambda x, out: 2 * wins(x, 0) - 1)
relu = Op("relu", lambda x: x if x > 0.0 else 0.0, lambda x, out: step(x))
leaky_relu = Op(
    "leaky_relu", lambda x: x if x > 0.0 else 0.01 * x, lambda x, out: 0.01 + 0.99 * step(x)
)
maximum = Op("maximum", max, lambda a, b, out: wins(a, b), lambda a, b, out: wins(b, a))
minimum = Op("minimum", min, lambda a, b, out: wins(b, a), lambda a, b, out: wins(a, b))


# Slopes whose textbook formulas fail somewhere, and so are operations of their own


def _sigmoid_slope(x: float) -> float:
    # sigmoid(x) * sigmoid(-x). The textbook's out * (1 - out) is 0 from x = 37.
    return 0.5 / (1.0 + math.cosh(x)) if abs(x) < 700.0 else math.exp(-abs(x))


def _tanh_slope(x: float) -> float:
    # 1 / cosh(x)**2. The textbook's 1 - out**2 is 0 from x = 19.1.
    sech = 1.0 / math.cosh(x) if abs(x) < 700.0 else 0.0
    return sech * sech


def _power_term(c: float, a: float, b: float, k: float) -> float:
    # c * a**b * log(a)**k. Every derivative of a**b is a sum of such terms, and at a = 0
    # they have limits that the plain formula, 0 * infinity, would miss.
    if c == 0 or (a == 0 and b > 0):
        return 0.0
    return c * math.pow(a, b) * (math.pow(math.log(a), k) if k else 1.0)


sigmoid_slope: Op = Op("sigmoid_slope", _sigmoid_slope, lambda x, out: -tanh(x / 2) * out)
tanh_slope: Op = Op("tanh_slope", _tanh_slope, lambda x, out: -2 * tanh(x) * out)
atan_slope: Op = Op("atan_slope", lambda x: 1 / (1 + x * x), lambda x, out: -2 * (x * out) * out)
normal_cdf: Op = Op("normal_cdf", _normal_cdf, lambda x, out: normal_pdf(x))
normal_pdf: Op = Op(
    "normal_pdf", lambda x: math.exp(-x * x / 2) / math.sqrt(math.tau), lambda x, out: -x * out
)
power_term: Op = Op(
    "power_term",
    _power_term,
    lambda c, a, b, k, out: power_term(1, a, b, k),
    lambda c, a, b, k, out: power_term(c * b, a, b - 1, k) + power_term(c * k, a, b - 1, k - 1),
    lambda c, a, b, k, out: power_term(c, a, b, k + 1),
    flat,  # k is always a constant
)


# Operations on whole lists


def _dot(*numbers: float) -> float:
    n = len(numbers) // 2  # the inputs are a's entries, then b's, then the start
    total = numbers[-1]
    for i in range(n):  # not sum(), whose rounding differs between Python versions
        total += numbers[i] * numbers[n + i]
    return total


def _dot_gradient(*args: Any) -> tuple[Any, ...]:
    n = len(args) // 2 - 1
    return args[n : 2 * n] + args[:n] + (1.0,)


def _logsumexp(*xs: float) -> float:
    *others, top = sorted(xs)  # relative to the largest, no exp can overflow
    return top + math.log1p(math.fsum([math.exp(x - top) for x in others]))


DOT = Op("dot", _dot, gradient=_dot_gradient)
LOGSUMEXP = Op("logsumexp", _logsumexp, gradient=lambda *args: softmax(args[:-1]))
# Softmax ignores a shift of all its inputs, so the shift has no slope. exp is 0 well above -1e4.
shifted = Op("shifted", lambda x, top: max(x - top, -1e4), lambda x, top, out: 1.0, flat)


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
    a, b = tuple(a), tuple(b)
    if len(a) != len(b):
        raise ValueError(f"dot needs two lists of one length, got {len(a)} and {len(b)}")
    return DOT(*a, *b, start)


@overload
def logsumexp(xs: Iterable[float]) -> float: ...  # type: ignore[overload-overlap]
@overload
def logsumexp(xs: Iterable[Value | float]) -> Value: ...
def logsumexp(xs: Iterable[Any]) -> Any:
    """Return log(exp(xs[0]) + exp(xs[1]) + ...), without overflow.

    >>> logsumexp([1000, 0])
    1000.0
    """
    if not (xs := tuple(xs)):
        raise ValueError("logsumexp needs at least one number, got none")
    return LOGSUMEXP(*xs)


@overload
def softmax(xs: Iterable[float]) -> list[float]: ...  # type: ignore[overload-overlap]
@overload
def softmax(xs: Iterable[Value | float]) -> list[Value]: ...
def softmax(xs: Iterable[Any]) -> list[Any]:
    """Turn scores into probabilities: exp(x) / sum(exp(xs)) for each x.

    >>> softmax([1000, 1000])
    [0.5, 0.5]
    """
    if not (xs := tuple(xs)):
        raise ValueError("softmax needs at least one number, got none")
    if len(xs) == 1:
        return [exp(0 * xs[0])]
    # Each is sigmoid(x - logsumexp(the others)). The quotient has the slope p - p*p, which
    # rounds to 0 for a sure winner. Running totals from both ends give "the others" in O(n).
    top = reduce(maximum, xs)
    scores = [shifted(x, top) for x in xs]
    before = list(accumulate(scores[:-1], LOGSUMEXP))
    after = list(accumulate(scores[:0:-1], LOGSUMEXP))[::-1]
    others = [after[0], *map(LOGSUMEXP, before, after[1:]), before[-1]]
    return [sigmoid(score - rest) for score, rest in zip(scores, others, strict=True)]
