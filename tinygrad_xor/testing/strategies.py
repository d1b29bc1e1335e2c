"""`expressions`: random expression graphs, for testing whatever reads a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..extras import require
from ..jit.program import COMPARISONS
from ..lists import LOGSUMEXP
from ..nn.data import read_count
from ..operation import TABLE, Op
from ..ops import ABS, DOT

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

# The operators and public functions of the table. The simplest come first in it, and Hypothesis
# shrinks towards the front of a list.
OPERATIONS = (
    *[op for op in TABLE.values() if op.__doc__ or (op.symbol and op not in COMPARISONS)],
    *(ABS, DOT, LOGSUMEXP),
)
CONSTANTS = (2.0, 1.0, 3.0, 0.5, -1.0, 0.0, -2.5)
_WIDE = {DOT: (5, "dot([{}, {}], [{}, {}], {})"), LOGSUMEXP: (3, "logsumexp([{}, {}, {}])")}


@dataclass(frozen=True, repr=False)
class Expression:
    """A function of a list of `variables` numbers or `Value`s. It prints as its own source.

    Each step is an operation and its operands. A float is a constant; an int counts through
    the variables and then the earlier steps. The last step is the result.
    """

    variables: int
    steps: tuple[tuple[Op, tuple[int | float, ...]], ...]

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
        bare, lines = "", ["def f(x):"]
        for index, (op, operands) in enumerate(self.steps, self.variables):
            args = [
                texts[i] if isinstance(i, int) else f"({i})" if i < 0 else str(i) for i in operands
            ]
            if op.symbol:
                bare = f" {op.symbol} ".join(args) if len(args) == 2 else op.symbol + args[0]
            else:
                args = [arg[1:-1] if arg[0] == "(" else arg for arg in args]
                bare = _WIDE[op][1].format(*args) if op in _WIDE else f"{op}({', '.join(args)})"
            if uses[index] > 1:
                texts.append(f"v{len(lines)}")
                lines.append(f"{texts[-1]} = {bare}")
            else:
                texts.append(f"({bare})" if op.symbol else bare)
        return "\n    ".join([*lines, f"return {bare}"])


def expressions(variables: int = 2, max_operations: int = 8) -> SearchStrategy[Expression]:
    """Return a Hypothesis strategy for `Expression`s over all operations, with shared parts.

    An expression may be undefined at a point, as `log(x[0])` is at -1; then calling it raises.
    """
    st = require("hypothesis.strategies", "testing")
    variables = read_count(variables, "variables")
    # An operand is "so many nodes back", so that a step still makes sense when others are deleted.
    # It is a single draw, since Hypothesis deletes only a few draws at a time when it shrinks.
    operand = st.sampled_from([*range(5)] * 3 + [*CONSTANTS])

    def with_operands(op: Op) -> Any:
        count = _WIDE[op][0] if op in _WIDE else len(op.partials)
        return st.tuples(st.just(op), st.tuples(*[operand] * count))

    step = st.one_of(*map(with_operands, OPERATIONS))
    drafts = st.lists(step, min_size=1, max_size=read_count(max_operations, "max_operations"))
    strategy: SearchStrategy[Expression] = drafts.map(lambda draft: _link(variables, draft))
    return strategy


def _link(variables: int, draft: list[tuple[Op, tuple[int | float, ...]]]) -> Expression:
    """Resolve the operands, so that every step depends on x and leads to the result."""
    steps: list[tuple[Op, tuple[int | float, ...]]] = []
    for index, (op, drawn) in enumerate(draft, variables):
        operands = [(index - 1 - n) % index if isinstance(n, int) else n for n in drawn]
        references = [i for i in operands if isinstance(i, int)]
        if not references or (steps and index - 1 not in references):
            operands[index % len(operands)] = index - 1
        steps.append((op, tuple(operands)))
    return Expression(variables, tuple(steps))
