"""`expressions`: random expression graphs, for testing whatever reads a graph."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ...compiler.program import COMPARISONS
from ...lists import LOGSUMEXP
from ...operation import TABLE, Op
from ...ops import ABS, DOT
from ...plumbing.extras import require
from ...plumbing.settings import read_count

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


class _Wide(NamedTuple):
    """How an operation that takes any number of inputs is used here."""

    inputs: int
    source: str


_WIDE = {
    DOT: _Wide(5, "dot([{}, {}], [{}, {}], {})"),
    LOGSUMEXP: _Wide(3, "logsumexp([{}, {}, {}])"),
}
MOST_INPUTS = _WIDE[DOT].inputs
# The operators and public functions of the table, which has the simplest first.
OPERATIONS = [
    op
    for op in TABLE.values()
    if op.__doc__ or op in (ABS, *_WIDE) or (op.symbol and op not in COMPARISONS)
]
# An int means "so many nodes back", so that a step still makes sense when others are deleted.
NODES_BACK = (0, 1, 2, 3, 4)
CONSTANTS = (2.0, 1.0, 3.0, 0.5, -1.0, 0.0, -2.5)
OPERANDS = 3 * NODES_BACK + CONSTANTS  # so about two operands in three are nodes

Step = tuple[Op, tuple[int | float, ...]]  # an operation and its operands


@dataclass(frozen=True, repr=False)
class Expression:
    """A function of a list of `variables` numbers or `Value`s. It prints as its own source.

    Each step is an operation and its operands. A float is a constant; an int counts through
    the variables and then the earlier steps. The last step is the result.
    """

    variables: int
    steps: tuple[Step, ...]

    def __call__(self, x: Sequence[Any]) -> Any:
        if len(x) != self.variables:
            raise ValueError(f"expected {self.variables} variables, got {len(x)}")
        known = list(x)
        for op, operands in self.steps:
            known.append(op(*[known[i] if isinstance(i, int) else i for i in operands]))
        return known[-1]

    def __repr__(self) -> str:
        uses = Counter(i for _, operands in self.steps for i in operands if isinstance(i, int))
        texts = [f"x[{i}]" for i in range(self.variables)]
        lines = ["def f(x):"]
        for index, (op, operands) in enumerate(self.steps, self.variables):
            source = _source(op, [texts[i] if isinstance(i, int) else i for i in operands])
            if uses[index] > 1:  # a shared result gets a variable, and a line of its own
                name = f"v{len(lines)}"
                lines.append(f"{name} = {source}")
                source = name
            texts.append(source)
        code = "\n    ".join([*lines, f"return {source}"])
        return ast.unparse(ast.parse(code))  # this leaves only the brackets that are needed


def _source(op: Op, operands: list[str | float]) -> str:
    """Spell one operation, with brackets around every operand."""
    texts = [f"({operand})" for operand in operands]
    if op.symbol:
        return op.symbol.join(texts) if len(texts) == 2 else op.symbol + texts[0]
    return _WIDE[op].source.format(*texts) if op in _WIDE else f"{op}({', '.join(texts)})"


def expressions(variables: int = 2, max_operations: int = 8) -> SearchStrategy[Expression]:
    """Return a Hypothesis strategy for `Expression`s over all operations, with shared parts.

    An expression may be undefined at a point, as `log(x[0])` is at -1; then calling it raises.
    """
    st = require("hypothesis.strategies", "testing")
    variables = read_count(variables, "variables")
    # A step is a single draw, since Hypothesis deletes only a few draws at a time when it shrinks.
    size = len(OPERATIONS) + MOST_INPUTS
    step = st.binary(min_size=size, max_size=size).map(_read_step)
    drafts = st.lists(step, min_size=1, max_size=read_count(max_operations, "max_operations"))
    strategy: SearchStrategy[Expression] = drafts.map(lambda draft: _link(variables, draft))
    return strategy


def _read_step(drawn: bytes) -> Step:
    """Each operation has a byte, and the lowest byte wins. The rest choose the operands.

    Hypothesis shrinks by trying a 0 for each byte in turn, so it tries every simpler operation.
    An index into the list would not do: it is shrunk by halving, which leaps from asin past sin.
    """
    bids = drawn[: len(OPERATIONS)]
    rest = drawn[len(OPERATIONS) :]
    op = OPERATIONS[bids.index(min(bids))]
    count = _WIDE[op].inputs if op in _WIDE else len(op.partials)
    return op, tuple([OPERANDS[byte % len(OPERANDS)] for byte in rest[:count]])


def _link(variables: int, draft: list[Step]) -> Expression:
    """Resolve the operands, so that every step depends on x and leads to the result."""
    steps: list[Step] = []
    for index, (op, drawn) in enumerate(draft, variables):
        operands = [(index - 1 - n) % index if isinstance(n, int) else n for n in drawn]
        references = [i for i in operands if isinstance(i, int)]
        skips_last_step = steps and index - 1 not in references
        if skips_last_step or not references:
            operands[index % len(operands)] = index - 1
        steps.append((op, tuple(operands)))
    return Expression(variables, tuple(steps))
