"""`Op`, the form of an entry in the table of operations, and `primitive` for entries of your own.

An operation is a name, a forward function on floats, and one partial derivative per input.
Partials are written with the library's own operations, and never branch on a `Value`. On floats,
they give a slope. On `Value`s, they give a graph of that slope, which can be differentiated again.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from math import inf, isfinite, isinf, nan
from typing import TYPE_CHECKING, Any, overload

from .arrays import numpy_module
from .plumbing.arrays import is_array
from .plumbing.floats import finite

if TYPE_CHECKING:
    from .engine import Value

Rule = Callable[..., Any]

TABLE: dict[str, Op] = {}  # the library's operations by name; each enters itself
MOST_SHOWN = 8  # of an operation's inputs, in an error message


class Op:
    """One differentiable operation. Call it on numbers for a float, on `Value`s for a `Value`.

    Args:
        symbol: for an operator, such as "*".
        doc: for a function that users call.
        gradient: for any number of inputs, in the place of `partials`: all slopes from one call.
        flat_if: given an input's position, the inputs' numbers and their sources (None for a plain
            number), does the result stay as it is when that input moves a little?
        textbook: if `forward` is a careful form of a simpler formula, that formula, for showing.
    """

    is_listed = True

    def __init__(
        self,
        name: str,
        forward: Callable[..., float],
        *partials: Rule,
        symbol: str = "",
        doc: str = "",
        gradient: Rule | None = None,
        flat_if: Rule | None = None,
        textbook: Rule | None = None,
    ) -> None:
        self.name = self.__name__ = name
        self.forward = forward
        self.partials = partials
        self.symbol = symbol
        self.__doc__ = doc
        self.gradient = gradient
        self.flat_if = flat_if
        self.textbook = textbook
        if self.is_listed:
            TABLE[name] = self

    @overload
    def __call__(self, *operands: float) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *operands: Value | float) -> Value: ...
    @overload
    def __call__(self, *operands: Iterable[Any] | Value | float) -> Any: ...
    def __call__(self, *operands: Any) -> Any:
        if len(operands) != len(self.partials) and self.partials:
            raise TypeError(f"{self} takes {len(self.partials)} input(s), got {len(operands)}")

        # The two usual cases come first: nothing but floats, and a single Value.
        for operand in operands:
            if type(operand) is not float or not isfinite(operand):
                break
        else:
            return self.value(operands)
        if len(operands) == 1 and hasattr(operand, "apply_op"):
            return operand.apply_op(self, operands)  # it adds a node to its graph

        a_value = None  # any operand that can make the node
        for operand in operands:
            if hasattr(operand, "apply_op"):
                a_value = operand
                if self.gradient:  # such an operation never maps over lists, so look no further
                    break
            elif self.partials and _is_many(operand):
                return self._map(operands)
        if a_value is not None:
            return a_value.apply_op(self, operands)
        return self.value([self.constant(operand) for operand in operands])

    def value(self, numbers: Sequence[float]) -> float:
        """Run the forward function. The result is finite, or the error names the call."""
        try:
            out = self.forward(*numbers)
            if isfinite(out):
                return out
            raise OverflowError
        except OverflowError:
            raise OverflowError(f"{self.spell(numbers)} is too large for a float") from None
        except (ArithmeticError, ValueError) as error:
            kind = ZeroDivisionError if isinstance(error, ZeroDivisionError) else ValueError
            raise kind(f"{self.spell(numbers)} is undefined: {error}") from None

    def slopes(self, arguments: Sequence[Any], sources: Sequence[object]) -> Sequence[Any]:
        """Run the partials on the inputs and the result. An input with no source gets 0.

        A slope that does not exist is nan, and one too large is inf: it may never be needed.
        """
        if self.gradient:
            slopes: Sequence[Any] = self.gradient(*arguments)
            return slopes
        found = []
        for partial, source in zip(self.partials, sources):
            try:
                found.append(0.0 if source is None else partial(*arguments))
            except (ArithmeticError, ValueError) as error:
                found.append(inf if isinstance(error, OverflowError) else nan)
        return found

    def is_flat(self, position: int, numbers: Sequence[Any], sources: Sequence[object]) -> Any:
        """Say whether a small move of one input leaves the result as it is."""
        if self.flat_if:
            return self.flat_if(position, numbers, sources)
        return bool(self.partials) and self.partials[position] is flat

    def constant(self, operand: object) -> float:
        """Check a plain-number operand."""
        try:
            return finite(operand)
        except (TypeError, ValueError, OverflowError) as error:
            raise type(error)(f"{self}: {error}") from None

    def spell(self, numbers: Sequence[float]) -> str:
        """Write out one call, such as `log(-1.0)`."""
        shown = ", ".join(map(repr, numbers[:MOST_SHOWN]))
        rest = ", ..." if len(numbers) > MOST_SHOWN else ""
        return f"{self}({shown}{rest})"

    def _map(self, operands: Sequence[Any]) -> Any:
        """Apply the operation to each entry of lists or arrays. A single number serves them all."""
        if any(map(is_array, operands)):
            return numpy_module("axes").map_entries(self, operands)
        lengths = sorted({len(x) for x in operands if _is_many(x)})
        if len(lengths) > 1:
            raise ValueError(f"{self} needs lists of one length, got {lengths[0]} and {lengths[1]}")
        columns = [x if _is_many(x) else [x] * lengths[0] for x in operands]
        return list(map(self, *columns))

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> Any:
        return _look_up, (self.name,)  # pickled and copied by name, as a function is


class Unlisted(Op):
    """An operation that is made while the program runs, and so stays out of the table."""

    is_listed = False


class Primitive(Unlisted):
    """An operation that a user wrote."""

    def __reduce__(self) -> Any:
        return self.name  # pickle looks for it under this name, in the module that made it


def primitive(name: str, forward: Callable[..., float], *partials: Rule) -> Op:
    """Make an operation of your own from a function on floats and one partial per input.

    Write the partials with operators and this library's functions, not with `math`: then higher
    derivatives and `jit` work too.

    >>> cbrt = primitive("cbrt", lambda x: x ** (1 / 3), lambda x, out: out / (3 * x))
    >>> grad(cbrt)(8) == 1 / 12
    True
    """
    if not (isinstance(name, str) and partials and all(map(callable, (forward, *partials)))):
        raise TypeError("primitive takes a name, a forward function and one partial per input")

    op = Primitive(name, _checked(forward), *map(_checked, partials))
    op.__module__ = sys._getframe(1).f_globals.get("__name__", "")  # where pickle will look
    return op


def _checked(rule: Rule) -> Rule:
    """Wrap a user's function, so that it takes and gives finite floats, or else `Value`s."""

    def run(*args: Any) -> Any:
        result = rule(*[x if hasattr(x, "apply_op") else finite(x) for x in args])
        is_on_values = hasattr(args[-1], "apply_op")  # as for a higher derivative
        if is_on_values and hasattr(result, "apply_op"):
            return result
        if isinstance(result, complex):
            raise ValueError(f"the result is the complex number {result}")
        if isinstance(result, float) and isinf(result):
            raise OverflowError
        return finite(result)

    return run


def flat(*arguments: object) -> float:
    """The partial for an input that a small nudge leaves without effect."""
    return 0.0


def _is_many(operand: object) -> bool:
    return isinstance(operand, list | tuple) or is_array(operand)


def _look_up(name: str) -> Op:
    return TABLE[name]
