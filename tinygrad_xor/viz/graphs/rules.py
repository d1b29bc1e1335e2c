"""The working behind a node's value and its slopes, such as `1 - tanh(x) ** 2`, with its numbers.

The table's own partials are run on `Term`s, so a new operation, or a user's primitive, gets its
text for nothing. Only the operations on probabilities are written out again here. The engine never
forms their p, which could round to 0 or 1, but the textbook does, and so does the reader.
"""

from collections.abc import Callable, Iterable
from math import isclose, isfinite
from typing import Any

from ...lists import CROSS_ENTROPY, LOGSUMEXP, SoftmaxOp, softmax
from ...nn.losses import BCE, BCE_WITH_LOGITS
from ...ops import DOT, POW, log, sigmoid
from ..text import bracketed, factor, listed, number
from .formulas import call, operands
from .nodes import Node
from .reading import ROUNDING
from .terms import Term, as_term

Row = list[str]  # a heading, and then texts that are all equal
Expression = Any  # a Term, whose operators are added to the class where no type checker sees them

SAME_SLOPE = 1e-6  # a rule agrees with the engine to the 6 digits that are shown


def equation(*stages: str) -> str:
    """Join texts that are all equal, and say none of them twice."""
    return " = ".join(dict.fromkeys(stages))


class Working:
    """How a node is worked out: `value` leads up to its number, and `given` to a loss's p."""

    def __init__(self, node: Node, most: int) -> None:
        assert node.op is not None
        self.node = node
        self.op = node.op
        self.names = operands(node)
        self.most = most  # operands to spell out
        self.given: list[Row] = []
        self.rule: Callable[[int], Expression] = self._rule_of_the_table  # by an input's position
        self.cases: list[str] = []  # how the comparisons in the last rule came out
        # A rule may use the node's own number. As a name for that, tanh(x) says more than v7.
        self.known = "" if node.op.symbol else call(node.op, self.names, 1)
        self.arguments = self._as_terms()
        spell = factor if node.op.symbol or node.op is DOT else number
        self.value = [call(node.op, list(map(spell, node.numbers)), most)]
        if node.op in (BCE, BCE_WITH_LOGITS):
            self._write_out_bce(*node.numbers)
        elif node.op is CROSS_ENTROPY:
            classes = len(node.numbers) // 2
            ps = self._write_out_softmax(classes)
            targets = node.numbers[classes:]
            self._write_out_log_loss(ps, targets)
            self.rule = lambda i: ps[i] - Term(targets[i]) if i < classes else -log(ps[i - classes])
        elif node.op is LOGSUMEXP:
            ps = self._write_out_softmax(len(node.numbers))
            self.value = ["log(sum(exp(scores)))"]
            self.rule = lambda i: ps[i]
        elif isinstance(node.op, SoftmaxOp):
            ps = self._write_out_softmax(len(node.numbers))
            own = ps[node.op.index]
            self.value = [own.name]
            self.rule = lambda i: own * (1 - own) if ps[i] is own else -own * ps[i]

    def _as_terms(self) -> list[Term | float]:
        """List what the table's rules take: the inputs, and then the result."""
        node = self.node
        inputs: list[Term | float] = [
            Term(value, bracketed(x.name), self.cases)
            for value, x in zip(node.numbers, node.inputs)
        ]
        if self.op is POW and node.inputs[1].is_plain:  # as a float, the 2 - 1 is worked out
            inputs[1] = node.numbers[1]
        name = self.known if len(inputs) == 1 and self.known else bracketed(node.name)
        return [*inputs, Term(node.data, name, self.cases)]

    def _rule_of_the_table(self, position: int) -> Term:
        if self.op.gradient:  # such as that of `dot`, which gives all its slopes at once
            return as_term(self.op.gradient(*self.arguments)[position])
        return as_term(self.op.partials[position](*self.arguments))

    def _write_out_bce(self, prediction: float, target: float) -> None:
        chance: Expression = Term(prediction, self.names[0])
        if self.op is BCE_WITH_LOGITS:
            chance = sigmoid(chance)
        stages = [chance.spell(), chance.spell(in_names=False), number(chance.value)]
        self.given = [["class 1", "p", *stages]]
        p: Expression = Term(chance.value, "p")
        self._write_out_log_loss([p, 1 - p], [target, 1 - target])
        error = p - Term(target, "target")
        slope_in_prediction = error / (p * (1 - p)) if self.op is BCE else error
        self.rule = lambda i: log(1 - p) - log(p) if i else slope_in_prediction

    def _write_out_softmax(self, classes: int) -> list[Expression]:
        """Spell the way from the scores to the probabilities, and return those."""

        def as_list(texts: Iterable[str]) -> str:
            return f"[{listed(list(texts), self.most)}]"

        scores = self.node.numbers[:classes]
        ps = softmax(scores)
        self.given = [
            ["scores", "scores", as_list(self.names[:classes]), as_list(map(number, scores))],
            ["softmax", "p", "exp(scores) / sum(exp(scores))", as_list(map(number, ps))],
        ]
        return [Term(p, f"p[{i}]") for i, p in enumerate(ps)]

    def _write_out_log_loss(self, ps: list[Expression], targets: list[float]) -> None:
        """Spell `-log(p)` for the right class, or a sum of those, weighted by the targets."""
        terms: list[Expression] = [target * log(p) for p, target in zip(ps, targets) if target]
        has_numbers = all(isfinite(term.value) for term in terms)  # unless a p has rounded to 0
        self.value = [
            "-" + listed([term.spell(in_names) for term in terms], self.most, " - ")
            for in_names in ([True, False] if has_numbers else [True])
        ]

    def slope(self, position: int) -> tuple[list[str], str]:
        """Spell the slope in one input, in names and then in numbers. It may get a remark."""
        node = self.node
        self.cases.clear()
        try:
            rule = self.rule(position)
            stages = [rule.spell(), rule.spell(in_names=False, known=self.known)]
        except Exception:  # a user's partial may call math.cos, and a compiled function has none
            return [], "The rule for this slope cannot be written out here."

        remark = ""
        if self.op is CROSS_ENTROPY and position < len(self.names) // 2:
            stages.insert(0, "p - target")
            remark = "If one class is right, the target is 1 for that class, and 0 for the others."
        if self.cases:
            remark = f"That is the slope where {' and '.join(dict.fromkeys(self.cases))}."

        slack = ROUNDING if node.is_foreign else 0.0
        if isclose(rule.value, node.slopes[position], rel_tol=SAME_SLOPE, abs_tol=slack):
            return stages, remark
        spelled = equation(*stages)
        if node.is_foreign:
            return [], f"This is the slope that your engine noted, but the rule is {spelled}."
        return [], f"Rounding spoils {spelled} here, so the engine uses an equal, safer formula."
