"""The rule behind a slope, as text, such as `1 - tanh(x) ** 2`.

No rule is written here. The table's own partials are run on `Term`s, which note down what is
done to them. So a new operation, or a user's primitive, gets its text for nothing.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import isclose
from typing import Any

from ...engine import Value
from ...functions.methods import Methods
from ...functions.special import FLOORDIV, MOD
from ...lists import CROSS_ENTROPY, SoftmaxOp
from ...operation import Op, Unlisted
from ...ops import ABS, ADD, DIV, DOT, MUL, NEG, POW, SUB
from .names import Names, bracketed, call, factor, number

MAX_TERMS = 200  # operands of one operation; nobody checks more by hand

SIGNS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
COMPARISONS = [Unlisted(name, getattr(operator, name), symbol=s) for name, s in SIGNS.items()]
BINDING = {ADD: 1, SUB: 1, MUL: 2, DIV: 2, MOD: 2, FLOORDIV: 2, NEG: 3, POW: 4}  # as in Python
TIGHTEST = 5


class Term(Methods):
    """A number with a name, or with the operation and the terms that it came from."""

    def __init__(
        self, value: float, name: str = "", op: Op | None = None, parts: Sequence[Term] = ()
    ) -> None:
        self.value, self.name, self.op, self.parts = value, name, op, parts

    def apply_op(self, op: Op, operands: Sequence[Any]) -> Any:
        """Note an operation down. Calling an `Op` leads here, and so do the operators."""
        if op is DOT:
            products = map(operator.mul, operands, operands[len(operands) // 2 : -1])
            return sum(products, operands[-1])
        if (shorter := _without_zeros_and_ones(op, operands)) is not None:
            return shorter
        if op.textbook:
            return op.textbook(*operands)
        if op.is_listed and not (op.__doc__ or op.symbol or op.gradient):
            with suppress(TypeError):  # no reader knows this helper, so try to write it out
                return op.forward(*operands)
        parts = [x if isinstance(x, Term) else Term(x) for x in operands]
        value = op.value([part.value for part in parts])
        if isinstance(op, SoftmaxOp):
            return Term(value, f"p[{op.index}]", op)
        return Term(value, "", op, parts)

    def _unary(self, op: Op) -> Any:
        return self.apply_op(op, [self])

    def __neg__(self) -> Any:
        return self._unary(NEG)

    def __abs__(self) -> Term:
        return Term(abs(self.value), "", ABS, [self])

    def __bool__(self) -> bool:
        return bool(self.value)

    def spell(self, in_names: bool, needed: int = 0) -> str:
        """Write it in names or in numbers, bracketed if it binds less tightly than is `needed`."""
        if self.op is None or not self.parts:
            return (in_names and self.name) or (factor if needed else number)(self.value)
        own = BINDING.get(self.op, TIGHTEST)
        if self.op in (POW, NEG):
            sides = [TIGHTEST, TIGHTEST]
        elif self.op in BINDING:
            sides = [own, own + 1]  # a - b - c needs no brackets, but a - (b - c) does
        elif self.op in COMPARISONS:
            sides = [1, 1]
        else:
            sides = [0] * len(self.parts)  # a function brings its own
        texts = [part.spell(in_names, side) for part, side in zip(self.parts, sides)]
        text = call(self.op, texts, MAX_TERMS)
        return f"({text})" if own < needed or self.op in COMPARISONS else text

    def operations(self) -> Iterator[Op | None]:
        """Yield each operation that was used."""
        yield self.op
        for part in self.parts:
            yield from part.operations()


def _give_terms_the_operator(op: Op) -> None:
    name = "truediv" if op is DIV else op.name
    setattr(Term, f"__{name}__", lambda self, other: self.apply_op(op, [self, other]))
    setattr(Term, f"__r{name}__", lambda self, other: self.apply_op(op, [other, self]))


for _op in ADD, SUB, MUL, DIV, MOD, FLOORDIV, POW, *COMPARISONS:
    _give_terms_the_operator(_op)


def _without_zeros_and_ones(op: Op, operands: Sequence[Any]) -> Any:
    """Shorten `0 + x`, `0 - x`, `0 * x` and `1 * x`, as a person would. Otherwise return None."""
    for i, x in enumerate(operands if op in (ADD, SUB, MUL) else ()):
        other = operands[1 - i]
        if isinstance(x, Term):
            continue
        if op is MUL and x in (0, 1):
            return other if x else 0.0
        if op is not MUL and x == 0:
            return -other if op is SUB and i == 0 else other
    return None


def rules(node: Value, positions: list[int], names: Names) -> list[tuple[list[str], str]]:
    """Spell a node's slope in some inputs, in names and then in numbers. Each may get a remark."""
    op, operands = node.op, names.operands(node)
    assert op is not None
    if not (op.partials or op.gradient):
        return [([], "This is a compiled function, which found its own slopes.")] * len(positions)
    if len(operands) > MAX_TERMS and op is not DOT:
        return [([], "The rule has too many terms to write out.")] * len(positions)

    inputs: list[Any] = [Term(x, name) for x, name in zip(node.numbers, operands)]
    out = Term(names.data[node], bracketed(names[node]))
    if len(inputs) == 1 and not op.symbol:  # tanh(x) says more than v7 does
        inputs, out.name = [Term(node.numbers[0], bracketed(operands[0]))], call(op, operands)
    elif op is CROSS_ENTROPY:  # as plain numbers, the targets' 0s and 1 drop out of the rule
        inputs = [x.value if source is None else x for source, x in zip(node.sources, inputs)]
    try:
        slopes = op.gradient(*inputs, out) if op.gradient else None
        found = [slopes[i] if slopes else op.partials[i](*inputs, out) for i in positions]
        terms = [x if isinstance(x, Term) else Term(float(x)) for x in found]
        return [
            ([term.spell(in_names=True), term.spell(in_names=False)], _remark(term, node.slopes[i]))
            for i, term in zip(positions, terms)
        ]
    except Exception:  # a user's partial may do anything, such as call math.cos
        return [([], "This slope's rule cannot be written out here.")] * len(positions)


def _remark(term: Term, slope: float) -> str:
    used = list(term.operations())
    if not isclose(term.value, slope, rel_tol=1e-6):
        return "Rounding spoils this formula here, so the engine uses an equal, safer one."
    if any(isinstance(op, SoftmaxOp) for op in used):
        return "p is the softmax: p[i] is exp(score i), over the sum of exp(score) for them all."
    if any(op in COMPARISONS for op in used):
        return "A comparison counts as 1 if it holds, and else as 0."
    return ""
