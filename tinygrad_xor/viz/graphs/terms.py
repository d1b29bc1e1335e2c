"""Numbers that note down what is done to them, so that running a formula gives its text."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partialmethod
from math import nan
from typing import Any

from ...functions.methods import Methods
from ...functions.special import FLOORDIV, MOD
from ...operation import Op
from ...ops import ABS, ADD, DIV, MUL, NEG, POW, SUB
from ..text import factor, number
from .formulas import MANY, call

BINDING = {ADD: 1, SUB: 1, MUL: 2, DIV: 2, MOD: 2, FLOORDIV: 2, NEG: 3, POW: 4}  # as in Python
TIGHTEST = 5


class Term(Methods):
    """A number with a name, or with the operation and the `parts` that it came from.

    `Methods` lets a user's rule call NumPy's functions on it.
    A comparison gives a plain True or False, and adds how it came out to `cases`.
    """

    def __init__(self, value: float, name: str = "", cases: list[str] | None = None) -> None:
        self.value = value
        self.name = name
        self.cases = [] if cases is None else cases
        self.op: Op | None = None
        self.parts: list[Term] = []

    def apply_op(self, op: Op, operands: Sequence[Any]) -> Any:
        """Note an operation down. Calling an `Op` leads here, and so do the operators."""
        if op.textbook:  # a careful form, which no reader knows
            return op.textbook(*operands)
        # The rule for a power often comes to one of these three, which a person would shorten.
        if op is MUL and _is_just(1, operands[0]):
            return operands[1]
        if op is POW and _is_just(1, operands[1]):
            return operands[0]
        if op is POW and _is_just(0, operands[1]):
            return 1.0
        result = Term(nan, cases=self.cases)
        result.op = op
        result.parts = list(map(as_term, operands))
        with suppress(ArithmeticError, ValueError):
            result.value = op.value([part.value for part in result.parts])
        return result

    def __neg__(self) -> Any:
        return self.apply_op(NEG, [self])

    def __abs__(self) -> Any:
        return self.apply_op(ABS, [self])

    def __bool__(self) -> bool:
        return self.compare(operator.ne, 0)

    def compare(self, test: Callable[[float, float], bool], other: Any) -> bool:
        """Compare the numbers, and note down how they stand."""
        a = self
        b = as_term(other)
        sign = "<" if a.value < b.value else ">" if a.value > b.value else "=="
        self.cases.append(f"{a.spell()} {sign} {b.spell()}")
        return test(a.value, b.value)

    def spell(self, in_names: bool = True, known: str = "", needed: int = 0) -> str:
        """Write it in names, or in numbers with the part that reads `known` worked out.

        It gets brackets if it binds less tightly than is `needed`.
        """
        if self.op is None or (not in_names and self.spell() == known):
            if in_names and self.name:
                return self.name
            return factor(self.value) if needed else number(self.value)
        own = BINDING.get(self.op, TIGHTEST)  # and `sides` is what each of its parts needs
        if self.op in (POW, NEG):
            sides = [TIGHTEST, TIGHTEST]
        elif self.op in BINDING:
            # a - b - c and -1 * a need no brackets, but a - (b - c) and a * (-1) do
            sides = [own if self.parts[0].op else 0, own + 1]
        elif self.op.gradient:  # `dot` is spelled as a sum of products
            sides = [TIGHTEST] * len(self.parts)
            own = 0
        else:  # a function brings its own brackets
            sides = [0] * len(self.parts)
        texts = [part.spell(in_names, known, side) for part, side in zip(self.parts, sides)]
        text = call(self.op, texts, MANY)
        return f"({text})" if own < needed else text


def as_term(x: Term | float) -> Term:
    """Wrap a plain number."""
    return x if isinstance(x, Term) else Term(float(x))


def _add_operator(op: Op, name: str) -> None:
    """Give `Term` an operator both ways round, such as `__add__` and `__radd__`."""
    setattr(Term, f"__{name}__", lambda self, other: self.apply_op(op, [self, other]))
    setattr(Term, f"__r{name}__", lambda self, other: self.apply_op(op, [other, self]))


for _op in ADD, SUB, MUL, DIV, MOD, FLOORDIV, POW:
    _add_operator(_op, "truediv" if _op is DIV else _op.name)
for _name in "__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__":
    setattr(Term, _name, partialmethod(Term.compare, getattr(operator, _name)))


def _is_just(wanted: float, x: Term | float) -> bool:
    """Say whether x is this number in the rule itself, and not an input that happens to be."""
    return not isinstance(x, Term) and x == wanted
