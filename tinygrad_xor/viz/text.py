"""How numbers, names and the steps of a sweep are spelled, in every picture and explanation."""

import re
from itertools import count

from .. import ops, sweeps
from ..engine import Value
from ..floats import describe
from ..sweeps import Step

MAX_LABEL = 1000  # characters; Graphviz refuses far longer ones
MAX_OPERANDS = 4  # of a wide operation's formula

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def visible(label: object) -> str:
    """Return a user's text as typed, but for control characters, which become escapes."""
    text = str(label)
    text = text if len(text) <= MAX_LABEL else text[:MAX_LABEL] + "..."
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def number(x: float, digits: int = 6) -> str:
    """Round to significant digits, so that 1e-06 never shows as 0."""
    return f"{x:.0f}" if 10**digits <= abs(x) < 1e7 else f"{x + 0.0:.{digits}g}"


def factor(x: float) -> str:
    """Spell a number that stands after an operator."""
    return f"({number(x)})" if x < 0 else number(x)


class Names(dict[Value, str]):
    """A distinct name for each node: its label, or else x1, x2, ... for leaves and v1, v2, ...

    `.data` has each node's number as the forward pass saw it, even if a step has moved it since.
    """

    def __init__(self, nodes: list[Value]) -> None:
        self.data: dict[Value | float, float] = {}
        for node in nodes:
            self.data[node] = node.data
            self.data.update(zip(node.inputs, node.numbers))
        labels = {node: visible(node.label) for node in nodes}
        taken, used = set(labels.values()), {""}
        serials: dict[str, count[int]] = {}
        for node, label in labels.items():
            name = label
            stem = f"{label}#" if label else "x" if node.op is None else "v"
            while name in used or (name != label and name in taken):
                name = f"{stem}{next(serials.setdefault(stem, count(2 if label else 1)))}"
            used.add(name)
            self[node] = name

    def operand(self, operand: Value | float) -> str:
        return self[operand] if isinstance(operand, Value) else factor(operand)

    def formula(self, node: Value) -> str:
        """Spell `node = ...` in the names of its inputs, or just the name for a leaf."""
        op, inputs = node.op, node.inputs
        if op is None:
            return self[node]
        if op is ops.DOT:
            n = len(inputs) // 2
            pairs = zip(inputs[: min(n, 2)], inputs[n:])
            terms = [f"{self.operand(a)} * {self.operand(b)}" for a, b in pairs]
            right = " + ".join([self.operand(inputs[-1]), *terms, *["..."] * (n > 2)])
        else:
            args = [
                *map(self.operand, inputs[:MAX_OPERANDS]),
                *["..."] * (len(inputs) > MAX_OPERANDS),
            ]
            if not op.symbol:
                right = f"{visible(op.name)}({', '.join(args)})"
            else:
                right = f" {op.symbol} ".join(args) if len(args) == 2 else op.symbol + args[0]
        return f"{self[node]} = {right}"

    def forward(self, node: Value) -> str:
        """Spell one step of the forward pass."""
        return f"{self.formula(node)} = {number(self.data[node])}"

    def derivative(self, step: Step) -> str:
        """Spell the symbol of a step's local slope, such as `dy/dx`."""
        return f"d{self[step.node]}/d{self.operand(step.operand)}"

    def backward(self, step: Step) -> str:
        """Spell one step of the backward pass."""
        user, used = self[step.node], self.operand(step.operand)
        return (
            f"{used}.grad += {self.derivative(step)} * {user}.grad = {factor(step.slope)} * "
            f"{factor(step.upstream)}, so {used}.grad = {number(step.total)}"
        )


def recorded_sweep(
    output: Value, nodes: list[Value], wrt: Value | None = None
) -> tuple[list[Step], str]:
    """Run the real sweep, touching no `.grad`. Return its steps, and why it stopped, if it did."""
    starts = [node for node in nodes if node.op is None] if wrt is None else [wrt]
    steps, error = sweeps.recorded_sweep(sweeps.local_slopes(nodes, starts), output)
    return steps, f"backward() stops here, because {visible(error)}" if error else ""


def check_value(value: object, name: str = "value") -> None:
    if not isinstance(value, Value):
        raise TypeError(f"{name} must be a single Value, got {describe(value)}")
