"""What the walkthrough says at each step, as a list of frames.

A frame has a title and rows of working. It also says which values become known, which gradients
change, and which node or edge to light up. All the numbers are text by the time they leave here.
"""

from typing import Any

from ..graphs.backward import Backward, Step, surprise
from ..graphs.formulas import MANY, formula, grad, value_of
from ..graphs.nodes import Edge, Node
from ..graphs.rules import Row, Working
from ..graphs.view import View
from ..text import factor, number

Json = dict[str, Any]

MARK = "\x01"  # stands on both sides of text to highlight. No label has it: see `visible`


class Frames(list[Json]):
    """The frames of both passes. `index_of` has the place of each edge that a frame follows."""

    def __init__(self, view: View, backward: Backward) -> None:
        self.view = view
        self.ids = view.ids
        self.workings = {node: Working(node, MANY) for node in view.ids if node.op}
        self.index_of: dict[Edge, int] = {}
        self._add_forward_pass()
        self._add_backward_pass(backward)
        self._add_end(backward)

    def _add(self, phase: str, title: str, **more: Any) -> None:
        self.append({"phase": phase, "title": title, **more})

    def _add_forward_pass(self) -> None:
        result = self.view.output.name
        note = (
            "The forward pass goes from left to right, and works out one value at a time. "
            f"The backward pass then goes from right to left, and finds how fast {result} "
            "changes with each value: that is its gradient."
        )
        if any(node.occasion for node in self.ids):
            note += " A weight is drawn wherever it is used, but is one number, with one gradient."
        leaves = [key for node, key in self.ids.items() if node.op is None]
        self._add("Start", f"How is {result} found, and its gradient?", values=leaves, note=note)
        for node, working in self.workings.items():
            note = "p is the probability that the model gives to a class." if working.given else ""
            if node.has_moved_inputs:
                note = "The inputs do not give this number. Has their .data changed since?"
            key = self.ids[node]
            rows = self.value_rows(node)
            self._add(
                "Forward", f"Work out {node.name}", rows=rows, values=[key], node=key, note=note
            )

    def value_rows(self, node: Node) -> list[Row]:
        """Spell how a node's value is found: in names, then in numbers, with every term."""
        if node.op is None:
            return [["value", node.name, value_of(node)]]
        working = self.workings[node]
        value = ["value", formula(node, MANY), *working.value, marked(value_of(node))]
        return [row(*texts) for texts in [*working.given, value]]

    def _add_backward_pass(self, backward: Backward) -> None:
        output = self.view.output
        grads = {key: "0" for node, key in self.ids.items() if not node.is_plain}
        grads[self.ids[output]] = "1"
        self._add(
            "Backward",
            f"Start from {output.name}",
            rows=[["total", grad(output), marked("1")]],
            note=f"{output.name} changes exactly as fast as itself. Every other gradient starts at "
            "0. From here on, each step follows one edge: it multiplies a gradient by the edge's "
            "slope, and adds that share to the gradient of the input.",
            grads=grads,
            node=self.ids[output],
        )
        for step in backward.steps:
            x = step.operand
            if step.edge in self.view.edge_ids:
                self._add_step(step, backward.arrivals[x])
            elif x in self.ids:  # a run of steps whose edges are not drawn makes one frame
                key = self.ids[x]
                title = "Gradients arrive from the part that is left out"
                if self[-1]["title"] != title:
                    self._add("Backward", title, grads={}, node=key, note=self.view.left_out)
                self[-1]["grads"][key] = number(step.total)

    def _add_step(self, step: Step, uses: list[Step]) -> None:
        """Add the frame of a step, which is one of the `uses` of its operand."""
        node = step.node
        x = step.operand
        working = self.workings[node]
        stages, remark = working.slope(step.position)
        if len(uses) > 1:
            remark += f" This is share {uses.index(step) + 1} of {len(uses)}: one from each use."
        names = list(working.names)
        names[step.position] = marked(names[step.position])
        slope = number(step.slope)
        share = number(step.share)
        total = number(step.total)
        addition = f"{number(step.before)} + {factor(step.share)}"
        self.index_of[step.edge] = len(self)
        self._add(
            "Backward",
            f"From {node.name} back to {step.use()}",
            rows=[
                ["formula", formula(node, MANY, names)],
                row("slope", step.derivative(), *stages, slope),
                ["share", f"slope * {grad(node)}", step.product(), share],
                ["total", grad(x), "old + share", addition, marked(total)],
            ],
            note=remark.strip(),
            grads={self.ids[x]: total},
            node=self.ids[x],
            edge=self.view.edge_ids[step.edge],
            close_up=[x.name, f"+= {share}", slope, node.name, number(step.upstream)],
        )

    def _add_end(self, backward: Backward) -> None:
        if backward.failure:
            title = "There is no finite gradient"
            self._add(
                "Stopped", title, note=backward.failure, node=self.ids.get(backward.stopped_at)
            )
            return
        note = (
            f"Each grad is now the slope of {self.view.output.name} in that node. Choose a weight "
            "or an input to see why, and nudge it to test that."
        )
        skipped = {self.ids[x]: "skipped" for x in self.workings if x not in backward.totals}
        if skipped:
            note += " Nodes that cannot move the result were skipped."
        for node, why in backward.surprises().items():
            note += f" That is not what backward() has left: {surprise(node, why)}"
            break  # the others show when they are chosen
        self._add("Done", "Both passes are done", note=note, grads=skipped)


def marked(text: str) -> str:
    """Ask the page to highlight some text."""
    return MARK + text + MARK


def row(heading: str, *stages: str) -> Row:
    """Make a row of working that does not say the same thing twice."""
    by_text = {stage.strip(MARK): stage for stage in stages}  # of two alike, the later one stays
    return [heading, *by_text.values()]
