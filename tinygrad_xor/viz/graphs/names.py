"""How numbers, names and the steps of a sweep are spelled, in every picture and explanation."""

import re
from itertools import count

from ... import ops
from ...engine import Value
from ...lists import CROSS_ENTROPY, SoftmaxOp
from ...operation import Op
from ...plumbing.floats import describe
from ...transforms import sweeps
from ...transforms.sweeps import Step
from .roles import Use, find_targets, find_units, find_weights

MAX_LABEL = 1000  # characters
MAX_OPERANDS = 4  # of a wide operation's formula

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}")
_ARITHMETIC = re.compile(r"[-+*/%^@<>=,\u2212\u00b1\u00b7\u00d7\u00f7]|^[\d.]+ ?[^\d.]")  # or 2x


def visible(label: object) -> str:
    """Return a user's text as typed, but for control characters, which become escapes."""
    text = str(label)
    text = text if len(text) <= MAX_LABEL else text[:MAX_LABEL] + "..."
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def number(x: float, digits: int = 6) -> str:
    """Round to significant digits, so that 1e-06 never shows as 0."""
    return f"{x:.0f}" if 10**digits <= abs(x) < 1e7 else f"{x + 0.0:.{digits}g}"


def factor(x: float, digits: int = 6) -> str:
    """Spell a number that stands after an operator."""
    return f"({number(x, digits)})" if x < 0 else number(x, digits)


def bracketed(name: str) -> str:
    """Spell a name that stands beside an operator: the label `a+b` times c is `(a+b) * c`."""
    outside, groups = name, 1
    while groups:
        outside, groups = _BRACKETS.subn("", outside)
    return f"({name})" if _ARITHMETIC.search(outside) else name


def call(op: Op, operands: list[str], most: int = MAX_OPERANDS) -> str:
    """Spell an operation on its operands, or on the first `most` of them."""

    def listed(texts: list[str], most: int, between: str = ", ") -> str:
        return between.join(texts[:most] + ["..."] * (len(texts) > most))

    half = len(operands) // 2
    if op is ops.DOT:
        products = [f"{operands[i]} * {operands[half + i]}" for i in range(min(half, most))]
        return listed([operands[-1], *products], 1 + most // 2, " + ")
    if op is CROSS_ENTROPY:
        return f"{op}([{listed(operands[:half], most)}], [{listed(operands[half:], most)}])"
    if isinstance(op, SoftmaxOp):
        return f"{op}([{listed(operands, most)}])[{op.index}]"
    if op.symbol:
        return f" {op.symbol} ".join(operands) if half else op.symbol + operands[0]
    return f"{visible(op.name)}({listed(operands, most)})"


class Names(dict[Value, str]):
    """A distinct name for each node: its label, or else x1, x2, ... for leaves and v1, v2, ...

    A neuron's inputs count from x0, as its weights do. With `by_role`, neurons and targets are
    named too, and `.plain` has the names of the plain numbers that are inputs or targets.
    `.data` has each node's number as the forward pass saw it, even if a step has moved it since.
    """

    def __init__(self, nodes: list[Value], by_role: bool = False) -> None:
        self.data: dict[Value | None, float] = {}
        for node in nodes:
            self.data[node] = node.data
            self.data.update(zip(node.sources, node.numbers))
        self.units = find_units(nodes)
        self.weights = find_weights(nodes) if by_role else set()
        self.targets = find_targets(nodes, self.units, self.weights) if by_role else []
        self.plain: dict[Use, str] = {}
        self._operands: dict[Value, list[str]] = {}
        roles = self._roles(by_role)
        labels = {node: visible(node.label) or visible(roles.get(node, "")) for node in nodes}
        taken, used = set(labels.values()), {""}
        serials: dict[str, count[int]] = {}
        for node, label in labels.items():
            name = label
            stem = f"{label}#" if label else "x" if node.op is None else "v"
            while name in used or (name != label and name in taken):
                name = f"{stem}{next(serials.setdefault(stem, count(2 if label else 1)))}"
            used.add(name)
            self[node] = name

    def _roles(self, by_role: bool) -> dict[Value, str]:
        """Name nodes for the part that they play in a network."""
        roles: dict[Value, str] = {}

        def name_input(node: Value, position: int, source: Value | None, name: str) -> None:
            if source is None and by_role:
                self.plain[node, position] = name
            elif source is not None and source.op is None:
                roles.setdefault(source, name)

        for unit in self.units:
            sources = unit.total.sources
            for i, position in enumerate(unit.input_positions()):
                name_input(unit.total, position, sources[position], unit.tag(f"x{i}"))
            if by_role:
                roles[unit.out] = unit.tag(f"{unit.name}.out")
                roles[unit.total] = unit.tag(f"{unit.name}.sum")
        for i, (node, position) in enumerate(self.targets):
            name = f"target[{i}]" if len(self.targets) > 1 else "target"
            name_input(node, position, node.sources[position], name)
        return roles

    def operands(self, node: Value) -> list[str]:
        """Spell each input of a node, as it stands in the node's formula."""
        if node not in self._operands:  # a wide node is asked once for each of its edges
            is_alone = len(node.numbers) == 1 and not (node.op and node.op.symbol)  # tanh(a+b)
            spell = str if is_alone else bracketed
            self._operands[node] = [
                spell(self[x]) if isinstance(x, Value) else self.plain.get((node, i)) or factor(x)
                for i, x in enumerate(node.inputs)
            ]
        return self._operands[node]

    def formula(self, node: Value) -> str:
        """Spell `node = ...` in the names of its inputs, or just the name for a leaf."""
        if node.op is None:
            return self[node]
        return f"{self[node]} = {call(node.op, self.operands(node))}"

    def forward(self, node: Value) -> str:
        """Spell one step of the forward pass."""
        return f"{self.formula(node)} = {number(self.data[node])}"

    def grad(self, node: Value) -> str:
        """Spell `node.grad`."""
        return f"{bracketed(self[node])}.grad"

    def use(self, step: Step) -> str:
        """Name the input that a step follows. In `h * h`, that is the left h or the right h."""
        name = bracketed(self[step.operand])
        places = [i for i, source in enumerate(step.node.sources) if source is step.operand]
        if len(places) == 1:
            return name
        if len(step.node.numbers) == 2:
            return f"({'right' if step.position else 'left'} {name})"
        return f"(use {places.index(step.position) + 1} of {name})"

    def derivative(self, step: Step) -> str:
        """Spell the symbol of a step's local slope, such as `dy/dx`."""
        return f"d{bracketed(self[step.node])}/d{self.use(step)}"

    def backward(self, step: Step) -> str:
        """Spell one step of the backward pass."""
        user, used = self.grad(step.node), self.grad(step.operand)
        return (
            f"{used} += {self.derivative(step)} * {user} = {factor(step.slope)} * "
            f"{factor(step.upstream)}, so {used} = {number(step.total)}"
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
