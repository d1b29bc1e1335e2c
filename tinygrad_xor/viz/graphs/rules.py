"""The working behind a node's value and its slopes, such as `1 - tanh(x) ** 2`, with its numbers.

The table's own partials are run on `Term`s, so a new operation, or a user's primitive, gets its
text for nothing. Only the operations on probabilities are written out again here. The engine never
forms their p, which could round to 0 or 1, but the textbook does, and so does the reader.
"""

from math import isclose
from typing import Any

from ...lists import CROSS_ENTROPY, LOGSUMEXP, SoftmaxOp, softmax
from ...nn.losses import BCE, BCE_WITH_LOGITS
from ...ops import DOT, POW, log, sigmoid
from ..text import bracketed, factor, listed, number
from .formulas import call, operands, target_class
from .nodes import Node
from .terms import Term, as_term

Row = tuple[str, list[str]]  # a heading, and texts that are all equal


class Working:
    """How a node is worked out. Each text that ends in names is followed by one in numbers.

    `value` leads to the node's number. A loss has the rows that give its p in `given`.
    """

    def __init__(self, node: Node, most: int) -> None:
        assert node.op is not None
        self.node, self.op, self.names, self.most = node, node.op, operands(node), most
        self.given: list[Row] = []
        self.slopes: list[Any] = []  # as Terms, if they are written out here
        spell = factor if node.op.symbol or node.op is DOT else number
        self.value = [call(node.op, list(map(spell, node.numbers)), most)]
        if node.op in (BCE, BCE_WITH_LOGITS):
            self._two_classes(*node.numbers)
        elif node.op is CROSS_ENTROPY:
            self._cross_entropy(len(node.numbers) // 2)
        elif node.op is LOGSUMEXP:
            self.value, self.slopes = ["log(sum(exp(scores)))"], self._softmax(len(node.numbers))
        elif isinstance(node.op, SoftmaxOp):
            ps = self._softmax(len(node.numbers))
            own = ps[node.op.index]
            self.value = [own.name]
            self.slopes = [own * (1 - p) if p is own else -own * p for p in ps]

    def _two_classes(self, x: float, y: float) -> None:
        p: Any = Term(x if self.op is BCE else sigmoid(x), "p")
        target: Any = Term(y, "target")
        form = "{}" if self.op is BCE else "sigmoid({})"
        stages = [form.format(self.names[0]), form.format(number(x)), number(p.value)]
        self.given = [("class 1", ["p", *stages])]
        self._log_loss([(y, p), (1 - y, 1 - p)])
        by_prediction = (p - target) / (p * (1 - p)) if self.op is BCE else p - target
        self.slopes = [by_prediction, log(1 - p) - log(p)]

    def _cross_entropy(self, classes: int) -> None:
        ps, targets = self._softmax(classes), self.node.numbers[classes:]
        self._log_loss(list(zip(targets, ps)))
        self.slopes = [p - Term(t) for p, t in zip(ps, targets)] + [-log(p) for p in ps]

    def _softmax(self, classes: int) -> list[Any]:
        def vector(texts: Any) -> str:
            return f"[{listed(list(texts), self.most)}]"

        ps = softmax(scores := self.node.numbers[:classes])
        self.given = [
            ("scores", ["scores", vector(self.names[:classes]), vector(map(number, scores))]),
            ("softmax", ["p", "exp(scores) / sum(exp(scores))", vector(map(number, ps))]),
        ]
        return [Term(p, f"p[{i}]") for i, p in enumerate(ps)]

    def _log_loss(self, classes: list[tuple[float, Any]]) -> None:
        """Spell `-log(p)` for the right class, or a sum of those, weighed by the targets."""
        terms = [target * log(p) for target, p in classes if target]
        self.value = [
            "-" + listed([term.spell(in_names) for term in terms], self.most, " - ")
            for in_names in ([True, False] if all(p.value for t, p in classes if t) else [True])
        ]

    def slope(self, position: int) -> tuple[list[str], str]:
        """Spell the slope in one input, in names and then in numbers. It may get a remark."""
        cases: list[str] = []
        try:
            rule = as_term(self.slopes[position] if self.slopes else self._run(position, cases))
        except Exception:  # a user's partial may call math.cos, and a compiled function has none
            return [], "The rule for this slope cannot be written out here."
        known = "" if self.op.symbol else call(self.op, self.names, 1)  # the node's own number
        stages, remark = [rule.spell(), rule.spell(False, known)], ""
        if self.op is CROSS_ENTROPY and position < len(self.names) // 2:
            stages.insert(0, "p - target")
            if (k := target_class(self.node)) is not None:
                remark = f"The target is 1 for class {k}, and 0 for the others."
        if cases:
            remark = f"That is the slope where {' and '.join(dict.fromkeys(cases))}."
        if isclose(rule.value, self.node.slopes[position], rel_tol=1e-6):
            return stages, remark
        rule_here = " = ".join(dict.fromkeys(stages))
        if self.node.is_foreign:
            return [], f"This is the slope that your engine noted, but the rule is {rule_here}."
        return [], f"Rounding spoils {rule_here} here, so the engine uses an equal, safer formula."

    def _run(self, position: int, cases: list[str]) -> Any:
        node, op, half = self.node, self.op, len(self.names) // 2
        if op is DOT:  # each factor's slope is the other factor
            other = (position + half) % (2 * half or 1)
            return Term(node.numbers[other], self.names[other]) if position < 2 * half else 1
        inputs: list[Any] = [
            Term(number, "" if x.is_plain and not x.name else bracketed(x.name), cases)
            for x, number in zip(node.inputs, node.numbers)
        ]
        if op is POW and node.inputs[1].is_plain:  # as a float, the 2 - 1 is worked out
            inputs[1] = node.numbers[1]
        # tanh(x) says more than v7 does
        is_function = len(inputs) == 1 and not op.symbol
        out = Term(
            node.data, call(op, self.names, 1) if is_function else bracketed(node.name), cases
        )
        return op.partials[position](*inputs, out)
