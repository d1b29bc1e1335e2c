"""What the walkthrough says at each step, as a list of frames.

A frame has a title and rows of working. It also says which values become known, which gradients
change, and which node or edge to light up. All the numbers are text by the time they leave here.
"""

from collections import Counter
from itertools import pairwise
from math import isfinite
from typing import Any

from ..graphs.backward import Backward, Step, surprise
from ..graphs.formulas import MANY, formula, grad
from ..graphs.nodes import Node
from ..graphs.rules import Row, Working
from ..graphs.view import View
from ..text import factor, number

Json = dict[str, Any]

MARK = "\x01"  # stands on both sides of text to highlight. No label has it: see `visible`


class Frames(list[Json]):
    """The frames of both passes. `index_of` has the place of each step that is drawn."""

    def __init__(self, view: View, backward: Backward) -> None:
        self.view, self.ids, self.top = view, view.ids, view.output.name
        self.workings = {node: Working(node, MANY) for node in view.ids if node.op}
        self.index_of: dict[Step, int] = {}
        self._forward()
        self._backward(backward.steps)
        self._end(backward)

    def _add(self, phase: str, title: str, **more: Any) -> None:
        self.append({"phase": phase, "title": title, **more})

    def _forward(self) -> None:
        note = (
            "The forward pass goes from left to right, and works out one value at a time. "
            f"The backward pass then goes from right to left, and finds how fast {self.top} "
            "changes with each value: that is its gradient."
        )
        if any(unit.row for unit in self.view.units):
            note += " A weight is drawn wherever it is used, but is one number, with one gradient."
        leaves = [key for node, key in self.ids.items() if node.op is None]
        self._add("Start", f"How is {self.top} found, and its gradient?", values=leaves, note=note)
        for node, working in self.workings.items():
            key, rows, title = self.ids[node], self.value_rows(node), f"Work out {node.name}"
            note = "p is the probability that the model gives to a class." if working.given else ""
            if node.is_foreign and working.op.symbol and not working.op.partials:
                note = "The inputs do not give this number. Has their .data changed since?"
            self._add("Forward", title, rows=rows, values=[key], node=key, note=note)

    def value_rows(self, node: Node) -> list[Row]:
        """Spell how a node's value is found: in names, then in numbers, with every term."""
        if node.op is None:
            return [["value", node.name, value_of(node)]]
        working = self.workings[node]
        value = "value", formula(node, MANY), *working.value, marked(value_of(node))
        return [row(*texts) for texts in [*working.given, value]]

    def _backward(self, steps: list[Step]) -> None:
        output = self.ids[self.view.output]
        self._add(
            "Backward",
            f"Start from {self.top}",
            rows=[["total", grad(self.view.output), marked("1")]],
            note=f"{self.top} changes exactly as fast as itself. Every other gradient starts at 0. "
            "From here on, each step follows one edge: it multiplies a gradient by the edge's "
            "slope, and adds that share to the gradient of the input.",
            grads={key: "0" for node, key in self.ids.items() if not node.is_plain} | {output: "1"},
            node=output,
        )
        uses, arrived = Counter(step.operand for step in steps), Counter[Node]()
        for step in steps:
            arrived[x := step.operand] += 1
            if (step.node, step.position) in self.view.edge_ids:
                which = f"This is share {arrived[x]} of {uses[x]}: one from each use."
                self._follow_edge(step, which if uses[x] > 1 else "")
            elif key := self.ids.get(x):  # a run of steps whose edges are not drawn makes one frame
                title = "Gradients arrive from the part that is left out"
                if self[-1]["title"] != title:
                    self._add("Backward", title, grads={}, node=key, note=self.view.left_out)
                self[-1]["grads"][key] = number(step.total)

    def _follow_edge(self, step: Step, which: str) -> None:
        node, x, share = step.node, step.operand, step.slope * step.upstream
        stages, remark = self.workings[node].slope(step.position)
        names = list(self.workings[node].names)
        names[step.position] = marked(names[step.position])
        slope, product = number(step.slope), f"{factor(step.slope)} * {factor(step.upstream)}"
        addition = f"{number(step.before)} + {factor(share)}"
        self.index_of[step] = len(self)
        self._add(
            "Backward",
            f"From {node.name} back to {step.use()}",
            rows=[
                ["formula", formula(node, MANY, names)],
                row("slope", step.derivative(), *stages, slope),
                ["share", f"slope * {grad(node)}", product, number(share)],
                ["total", grad(x), "old + share", addition, marked(number(step.total))],
            ],
            note=f"{remark} {which}".strip(),
            grads={self.ids[x]: number(step.total)},
            node=self.ids[x],
            user=self.ids[node],
            edge=self.view.edge_ids[node, step.position],
            close_up=[x.name, f"+= {number(share)}", slope, node.name, number(step.upstream)],
            share=f"{node.name}: {product} = {number(share)}",
            factor=row(step.derivative(), *stages[:1], slope),
            brief=factor(step.slope, 3),
        )

    def _end(self, backward: Backward) -> None:
        if backward.failure:
            reached = [node for node in reversed(self.ids) if node in backward.totals]
            steep = [self.ids[node] for node in reached if not all(map(isfinite, node.slopes))]
            title = "There is no finite gradient"
            self._add("Stopped", title, note=backward.failure, node=steep[0] if steep else None)
            return
        note = (
            f"Each grad is now the slope of {self.top} in that node. Choose a weight or an input "
            "to see why, and nudge it to test that."
        )
        skipped = [self.ids[node] for node in self.workings if node not in backward.totals]
        if skipped:
            note += " Nodes that cannot move the result were skipped."
        if odd := list(backward.surprises().items()):
            note += f" That is not what backward() has left: {surprise(*odd[0])}"
        grads = dict.fromkeys(skipped, "skipped")
        self._add("Done", "Both passes are done", note=note, grads=grads)


def value_of(node: Node) -> str:
    """Spell a node's number, or the class that it stands for."""
    return node.meaning or number(node.data)


def marked(text: str) -> str:
    """Ask the page to highlight some text."""
    return MARK + text + MARK


def row(heading: str, *stages: str) -> Row:
    """Make a row of working that does not say the same thing twice."""
    return [heading, *[a for a, b in pairwise([*stages, ""]) if a != b.strip(MARK)]]
