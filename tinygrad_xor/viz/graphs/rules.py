"""The working behind a node's value and its slopes, such as `1 - tanh(x) ** 2`, with its numbers.

The table's own partials are run on `Term`s, so a new operation, or a user's primitive, gets its
text for nothing. Only the operations on probabilities are written out again here. The engine never
forms their p, which could round to 0 or 1, but the textbook does, and so does the reader.
"""

from collections.abc import Callable
from math import isclose, isfinite
from typing import Any

from ...lists import CROSS_ENTROPY, LOGSUMEXP, SoftmaxOp, softmax
from ...nn.losses import BCE, BCE_WITH_LOGITS
from ...ops import DOT, POW, log, sigmoid
from ..text import bracketed, factor, listed, number
from .formulas import call, operands, target_class
from .nodes import Node
from .terms import Term, as_term

Row = list[str]  # a heading, and then texts that are all equal


class Working:
    """How a node is worked out: `value` leads up to its number, and `given` to a loss's p."""

    def __init__(self, node: Node, most: int) -> None:
        assert node.op is not None
        self.node, self.op, self.names, self.most = node, node.op, operands(node), most
        self.given: list[Row] = []
        self.rule: Callable[[int], Any] | None = None  # by position, if it is written out here
        spell = factor if node.op.symbol or node.op is DOT else number
        self.value = [call(node.op, list(map(spell, node.numbers)), most)]
        if node.op in (BCE, BCE_WITH_LOGITS):
            self._two_classes(*node.numbers)
        elif node.op is CROSS_ENTROPY:
            ps = self._softmax(n := len(node.numbers) // 2)
            self._log_loss(ps, targets := node.numbers[n:])
            self.rule = lambda i: ps[i] - Term(targets[i]) if i < n else -log(ps[i - n])
        elif node.op is LOGSUMEXP:
            ps = self._softmax(len(node.numbers))
            self.value, self.rule = ["log(sum(exp(scores)))"], lambda i: ps[i]
        elif isinstance(node.op, SoftmaxOp):
            ps = self._softmax(len(node.numbers))
            own = ps[node.op.index]
            self.value = [own.name]
            self.rule = lambda i: own * (1 - own) if ps[i] is own else -own * ps[i]

    def _two_classes(self, x: float, y: float) -> None:
        chance: Any = Term(x, self.names[0])
        chance = chance if self.op is BCE else sigmoid(chance)
        self.given = [["class 1", "p", chance.spell(), chance.spell(False), number(chance.value)]]
        p: Any = Term(chance.value, "p")
        self._log_loss([p, 1 - p], [y, 1 - y])
        error = p - Term(y, "target")
        in_prediction = error / (p * (1 - p)) if self.op is BCE else error
        self.rule = lambda i: log(1 - p) - log(p) if i else in_prediction

    def _softmax(self, classes: int) -> list[Any]:
        ps = softmax(scores := self.node.numbers[:classes])
        names, numbers, chances = [
            f"[{listed(list(texts), self.most)}]"
            for texts in (self.names[:classes], map(number, scores), map(number, ps))
        ]
        self.given = [
            ["scores", "scores", names, numbers],
            ["softmax", "p", "exp(scores) / sum(exp(scores))", chances],
        ]
        return [Term(p, f"p[{i}]") for i, p in enumerate(ps)]

    def _log_loss(self, ps: list[Any], targets: list[float]) -> None:
        """Spell `-log(p)` for the right class, or a sum of those, weighted by the targets."""
        terms: list[Any] = [target * log(p) for p, target in zip(ps, targets) if target]
        has_numbers = all(isfinite(term.value) for term in terms)  # unless a p has rounded to 0
        self.value = [
            "-" + listed([term.spell(in_names) for term in terms], self.most, " - ")
            for in_names in ([True, False] if has_numbers else [True])
        ]

    def slope(self, position: int) -> tuple[list[str], str]:
        """Spell the slope in one input, in names and then in numbers. It may get a remark."""
        node, cases, remark = self.node, list[str](), ""
        known = "" if self.op.symbol else call(self.op, self.names, 1)  # tanh(x) says more than v7
        try:
            rule = self.rule(position) if self.rule else self._run(position, known, cases)
            stages = [rule.spell(), rule.spell(False, known)]
        except Exception:  # a user's partial may call math.cos, and a compiled function has none
            return [], "The rule for this slope cannot be written out here."
        if self.op is CROSS_ENTROPY and position < len(self.names) // 2:
            stages.insert(0, "p - target")
            if (k := target_class(node)) is not None:
                remark = f"The target is 1 for class {k}, and 0 for the others."
        if cases:
            remark = f"That is the slope where {' and '.join(dict.fromkeys(cases))}."
        slack = 1e-15 if node.is_foreign else 0.0  # a student's rounding is no mistake
        if isclose(rule.value, node.slopes[position], rel_tol=1e-6, abs_tol=slack):
            return stages, remark
        rule_here = " = ".join(dict.fromkeys(stages))
        if node.is_foreign:
            return [], f"This is the slope that your engine noted, but the rule is {rule_here}."
        return [], f"Rounding spoils {rule_here} here, so the engine uses an equal, safer formula."

    def _run(self, position: int, known: str, cases: list[str]) -> Term:
        node, half = self.node, len(self.names) // 2
        if self.op is DOT:  # each factor's slope is the other factor, and the start's is 1
            other = position + half if position < half else position - half
            return Term(node.numbers[other], self.names[other]) if position < 2 * half else Term(1)
        names = [bracketed(x.name) for x in node.inputs]
        inputs: list[Any] = [Term(x, name, cases) for x, name in zip(node.numbers, names)]
        if self.op is POW and node.inputs[1].is_plain:  # as a float, the 2 - 1 is worked out
            inputs[1] = node.numbers[1]
        out = Term(node.data, known if len(inputs) == 1 and known else bracketed(node.name), cases)
        return as_term(self.op.partials[position](*inputs, out))
