"""`Node`, the pictures' own copy of a number in a graph, which they may name as they like."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ...operation import Op

Role = Literal["input", "weight", "target", "constant", "inner", "output"]


@dataclass(eq=False, repr=False)
class Node:
    """A number in the graph. `numbers` are those that its `inputs` had in the forward pass."""

    data: float
    grad: float = 0.0
    label: str = ""  # the user's
    name: str = ""  # the label, or one that `naming.py` makes up. A constant has none
    op: Op | None = None  # a leaf has none
    inputs: list[Node] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)
    slopes: list[float] = field(default_factory=list)
    is_plain: bool = False  # a float, such as the 2 of `x * 2`. It gets no gradient
    is_foreign: bool = False  # made by another engine, whose slopes may be wrong
    has_moved_inputs: bool = False  # in such an engine, their `.data` no longer gives this number
    role: Role = "input"  # what it is, which decides its colour
    meaning: str = ""  # what to show for its number, such as "class 2"
    occasion: str = ""  # for the sum of a neuron that runs several times, such as "row 3"

    def add_input(self, source: Node, slope: float) -> None:
        self.inputs.append(source)
        self.numbers.append(source.data)
        self.slopes.append(slope)

    @property
    def sources(self) -> list[Node | None]:
        """List the inputs as a `Value` does, with None for a plain number."""
        return [None if x.is_plain else x for x in self.inputs]


Edge = tuple[Node, int]  # a node, and the position of one of its inputs


def neuron_name(weight_labels: list[str]) -> str:
    """Return `L0.N2` for the labels `L0.N2.w0`, `L0.N2.w1`, ..., and "" for any other labels."""
    prefix = "".join(weight_labels[:1]).removesuffix("w0")
    expected = [f"{prefix}w{i}" for i in range(len(weight_labels))]
    if weight_labels and weight_labels == expected:
        return prefix.rstrip(".") or "neuron"
    return ""
