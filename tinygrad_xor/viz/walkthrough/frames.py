"""What the walkthrough says at each step, as a list of frames.

A frame has a title and rows of working. It also says which values become known, which gradients
change, and which node or edge to light up. All the numbers are text by the time they leave here.
"""

from collections import Counter, defaultdict
from math import isfinite
from typing import Any

from ...engine import Value
from ...ops import DOT
from ...transforms.sweeps import Step
from ..graphs.names import call, factor, number, recorded_sweep
from ..graphs.rules import MAX_TERMS, rules
from ..graphs.view import View

Json = dict[str, Any]

MARK = "\x01"  # stands on both sides of text to highlight. No label has it: see `visible`
ONE_LINE = 40  # letters, as a phone has room for


class Story:
    """The `frames` of a view, and by each node's id all that its gradient will read: `grads`."""

    def __init__(self, view: View) -> None:
        self.view, self.names, self.ids = view, view.names, view.node_ids
        self.top = view.names[view.output]
        self.frames: list[Json] = []
        self.totals = {view.output: 1.0}
        self.shares: dict[Value, list[Json]] = defaultdict(list)
        steps, self.failure = recorded_sweep(view.output, view.all_nodes)
        self.uses, self.arrived = Counter(step.operand for step in steps), Counter[Value]()
        self._forward()
        self._backward(steps)
        self._end()

        self.grads: dict[str, list[str]] = defaultdict(list)
        for frame in self.frames:
            for name, text in frame.get("grads", {}).items():
                self.grads[name].append(text)

    def _add(self, phase: str, title: str, **more: Any) -> None:
        self.frames.append({"phase": phase, "title": title, **more})

    def _forward(self) -> None:
        note = (
            "The forward pass goes from left to right, and works out one value at a time. "
            f"The backward pass then goes from right to left, and finds how fast {self.top} "
            "changes with each value: that is its gradient."
        )
        if any(unit.row for unit in self.names.units):
            note += " A weight is drawn wherever it is used, but is one number, with one gradient."
        leaves = [name for node, name in self.ids.items() if node.op is None]
        self._add(
            "Start",
            f"How is {self.top} found, and then its gradient?",
            values=[*leaves, *dict.fromkeys(self.view.plain_ids.values())],
            note=note,
        )
        for node, name in self.ids.items():
            if node.op:
                title, rows = f"Work out {self.names[node]}", [["value", self.working(node)]]
                self._add("Forward", title, rows=rows, values=[name], node=name)

    def working(self, node: Value) -> str:
        """Spell how a node's value is found: in names, then in numbers, with every term."""
        result = number(self.names.data[node])
        if node.op is None:
            return equal(self.names[node], result)
        spell = factor if node.op.symbol or node.op is DOT else number
        in_numbers = call(node.op, list(map(spell, node.numbers)), MAX_TERMS)
        in_names = call(node.op, self.names.operands(node), MAX_TERMS)
        return equal(self.names[node], in_names, in_numbers, marked(result))

    def _backward(self, steps: list[Step]) -> None:
        output = self.ids[self.view.output]
        self._add(
            "Backward",
            f"Start from {self.top}",
            rows=[["total", f"{self.names.grad(self.view.output)} = {marked('1')}"]],
            note=f"{self.top} changes exactly as fast as itself. Every other gradient starts at 0. "
            "From here on, each step follows one edge: it multiplies a gradient by the edge's "
            "slope, and adds that share to the gradient of the input.",
            grads=dict.fromkeys(self.ids.values(), "0") | {output: "1"},
            node=output,
        )
        drawn = defaultdict(list)
        for step in steps:
            if (step.node, step.position) in self.view.edge_ids:
                drawn[step.node].append(step.position)
        rule_of = {
            (node, position): rule
            for node, positions in drawn.items()
            for position, rule in zip(positions, rules(node, positions, self.names))
        }
        for step in steps:
            self.arrived[step.operand] += 1
            if rule := rule_of.get((step.node, step.position)):
                self._follow_edge(step, *rule)
            elif step.operand in self.ids:
                self._arrive_unseen(step)
            self.totals[step.operand] = step.total

    def _follow_edge(self, step: Step, stages: list[str], remark: str) -> None:
        names, node, share = self.names, step.node, step.slope * step.upstream
        assert node.op is not None
        operands = list(names.operands(node))
        operands[step.position] = marked(operands[step.position])
        formula = f"{names[node]} = {call(node.op, operands, MAX_TERMS)}"
        if len(symbol := names.derivative(step)) < ONE_LINE / 2:  # a long one would only clutter
            stages = [symbol, *stages]
        if self.uses[step.operand] > 1:
            remark += (
                f" {names[step.operand]} is used {self.uses[step.operand]} times, and gets a share "
                f"from each use. This is share {self.arrived[step.operand]}."
            )
        product = f"{factor(step.slope)} * {factor(step.upstream)}"
        before = self.totals.get(step.operand, 0.0)
        total = f"{number(before)} + {factor(share)}", marked(number(step.total))
        self._add(
            "Backward",
            f"From {names[node]} back to {names.use(step)}",
            rows=[
                ["formula", formula],
                ["slope", equal(*stages, number(step.slope))],
                ["share", equal(f"slope * {names.grad(node)}", product, number(share))],
                ["total", equal(names.grad(step.operand), "old + share", *total)],
            ],
            note=remark.strip(),
            grads={self.ids[step.operand]: number(step.total)},
            node=self.ids[step.operand],
            edge=self.view.edge_ids[node, step.position],
            close_up=[
                *[names[step.operand], f"+= {number(share)}"],
                *[number(step.slope), names[node], number(step.upstream)],
            ],
        )
        text = f"{names[node]}: {product} = {number(share)}"
        self.shares[step.operand].append({"frame": len(self.frames) - 1, "text": text})

    def _arrive_unseen(self, step: Step) -> None:
        """Gather a run of steps whose edges are not drawn into one frame."""
        name, title = self.ids[step.operand], "Gradients arrive from the part that is left out"
        if self.frames[-1]["title"] != title:
            self._add("Backward", title, grads={}, node=name, note=self.view.left_out)
        self.frames[-1]["grads"][name] = number(step.total)
        shares, at = self.shares[step.operand], len(self.frames) - 1
        if shares and shares[-1]["frame"] == at:
            shares.pop()
        shares.append({"frame": at, "text": f"the part left out, making {number(step.total)}"})

    def _end(self) -> None:
        if self.failure:
            reached = [node for node in reversed(self.ids) if node in self.totals]
            steep = [self.ids[node] for node in reached if not all(map(isfinite, node.slopes))]
            culprit = steep[0] if steep else None
            self._add("Stopped", "There is no finite gradient", note=self.failure, node=culprit)
            return
        note = (
            f"Each grad is now the slope of {self.top} in that node. To test that, choose an "
            "input or a weight, and nudge it."
        )
        skipped = [name for node, name in self.ids.items() if node.op and node not in self.totals]
        if skipped:
            note += " Nodes that cannot move the result were skipped."
        self._add(
            "Done", "Both passes are done", note=note, grads=dict.fromkeys(skipped, "skipped")
        )


def marked(text: str) -> str:
    """Ask the page to highlight some text."""
    return MARK + text + MARK


def equal(*texts: str) -> str:
    """Join the stages of some working, without saying the same thing twice."""
    stages = [text for text, after in zip(texts, [*texts[1:], ""]) if text != after.strip(MARK)]
    lines = [""]
    for i, stage in enumerate(stages):
        first, *terms = f"{'= ' * bool(i)}{stage}".split(" + ")
        if lines[-1] and len(lines[-1]) + len(stage) + 3 > ONE_LINE:
            lines.append("")
        lines[-1] += f" {first}" if lines[-1] else first
        for term in terms:  # a long sum breaks between its terms, not within one
            if len(lines[-1]) + len(term) + 3 > ONE_LINE:
                lines.append(" ")
            lines[-1] += f" + {term}"
    return "\n".join(lines)
