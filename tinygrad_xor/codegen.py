"""Print a tape as straight-line Python on floats.

There is no calculus here: a traced gradient is just more operations on the tape. This module
tidies them (it folds `* 1`, shares repeats and inlines what is used once), and adds the check
that no inf or nan arose.

That check is cheap, because + - and * pass an inf or nan on to their result. It is enough to
test the results that no such operation uses: the outputs, the inputs of functions, the
denominators, and whatever went unused.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from .engine import Value
from .floats import describe, finite
from .ops import ADD, DIV, DOT, IDENTITY, MUL, NEG, POW, SUB, Op, Primitive
from .tape import Tape

ARITHMETIC = {ADD: 1, SUB: 1, MUL: 2, DIV: 2, NEG: 3}  # with Python's precedence
POWER, ATOM = 4, 5
MAX_DEPTH = 40  # of inlining: Python's own compiler recurses into nested expressions


class Term:
    """An input, a constant, or one operation on other terms."""

    __slots__ = ("args", "depth", "gradient_of", "op", "passed_on", "precedence", "text", "uses")

    def __init__(self, op: Op | None = None, args: tuple[Term, ...] = (), text: str = "") -> None:
        self.op, self.args, self.text = op, args, text
        self.precedence = ARITHMETIC[NEG] if text.startswith("-") else ATOM
        self.depth = self.uses = 0
        self.passed_on = False  # would an inf or nan here show in a later term?
        self.gradient_of: Term | None = None

    def operand(self, precedence: int) -> str:
        """Spell this term for a place that binds as tightly as `precedence`."""
        return self.text if self.precedence >= precedence else f"({self.text})"


class Program:
    """A traced function, to be turned into Python by one of `once`, `each` and `summed`."""

    def __init__(self, tape: Tape, inputs: Sequence[Value], result: Any) -> None:
        self.source = ""
        self._inputs = [Term(text=f"x{i}") for i in range(len(inputs))]
        self._terms: dict[Value, Term] = dict(zip(inputs, self._inputs, strict=True))
        self._constants: dict[str, Term] = {}
        self._operations: dict[tuple[Op, tuple[Term, ...]], Term] = {}
        self._captured: list[Value] = []
        self._functions: dict[Op, str] = {}

        forward_size = tape.sweeps[0][0] if tape.sweeps else len(tape.nodes)
        self._lower(tape.nodes[:forward_size])
        self._forward_size = len(self._operations)
        self._lower(tape.nodes[forward_size:])
        for _, grads in tape.sweeps:
            for node, gradient in grads.items():
                if gradient in self._terms:
                    self._terms[gradient].gradient_of = self._terms[node]

        self._outputs: list[Term] = []
        self._result = map_numbers(self._output, result)

    def once(self, takes_list: bool) -> Callable[[Any], Any]:
        """Define `compiled(x)`, which returns the result."""
        body = [*self._body(), f"return {_spell_result(self._result)}"]
        unpack = [f"{_targets(self._inputs)} = x"] if takes_list else []
        return self._define("x" if takes_list else "x0", unpack, body)

    def each(self) -> Callable[[Any], Any]:
        """Define `compiled(rows)`, which yields the result for each row of inputs."""
        body = [*self._body(), f"yield {_spell_result(self._result)}"]
        return self._define("rows", [], self._loop(body))

    def summed(self) -> Callable[[Any], Any]:
        """Define `compiled(rows)`, which returns each number of the result summed over the rows."""
        totals = [f"total{i}" for i in range(len(self._outputs))]
        for output in self._outputs:
            output.passed_on = True
        body = self._body()
        body += [f"{name} += {term.text}" for name, term in zip(totals, self._outputs, strict=True)]
        start = [f"{' = '.join(totals)} = 0.0"]
        end = [f"totals = [{', '.join(totals)}]", *_check(["sum(totals)"]), "return totals"]
        return self._define("rows", start, self._loop(body) + end)

    # From nodes to terms

    def _lower(self, nodes: list[Value]) -> None:
        for node in nodes:
            args = [self._term(operand) for operand in node.inputs]
            if node.op is DOT:
                term, n = args[-1], len(args) // 2
                for a, b in zip(args[:n], args[n:-1], strict=True):
                    term = self._operation(ADD, term, self._operation(MUL, a, b))
            else:
                assert node.op is not None
                term = self._operation(node.op, *args)
            self._terms[node] = term

    def _term(self, operand: Value | float) -> Term:
        if not isinstance(operand, Value):
            text = repr(operand)
            return self._constants.setdefault(text, Term(text=text))
        if operand not in self._terms:  # made outside the trace, so read afresh on each call
            self._terms[operand] = Term(text=f"w{len(self._captured)}")
            self._captured.append(operand)
        return self._terms[operand]

    def _operation(self, op: Op, *args: Term) -> Term:
        """Return the term for `op(*args)`, making a new one only if there is no simpler way."""
        a, b = args[0], args[-1]
        if op is MUL:
            if a.text == "1.0" or b.text == "1.0":
                return b if a.text == "1.0" else a
            if a.text == "0.0" or b.text == "0.0":  # the other factor is still computed and checked
                return self._term(0.0)
            if a.text == "-1.0" or b.text == "-1.0":
                return self._operation(NEG, b if a.text == "-1.0" else a)
        elif op is ADD:
            if a.text == "0.0" or b.text == "0.0":
                return b if a.text == "0.0" else a
            if b.op is NEG:
                return self._operation(SUB, a, *b.args)
        elif op is IDENTITY or (op is POW and b.text == "1.0"):
            return a
        elif op is POW and b.text == "2.0":
            return self._operation(MUL, a, a)
        return self._operations.setdefault((op, args), Term(op, args))

    def _output(self, number: Value | float) -> Term:
        term = self._term(number)
        term.uses += 1
        self._outputs.append(term)
        return term

    # From terms to text

    def _body(self) -> list[str]:
        terms = list(self._operations.values())
        for term in reversed(terms):
            if term.uses or term.op is not NEG:  # an unused NEG is what a + -b left behind
                for arg in term.args:
                    arg.uses += 1
                if term.op in ARITHMETIC:
                    for arg in term.args[:1] if term.op is DIV else term.args:
                        arg.passed_on = True

        lines: list[str] = []
        to_check = [term.text for term in self._inputs if not term.passed_on]
        names = {term.text for term in self._terms.values() if term.text.isidentifier()}
        serial = count(1)
        for index, term in enumerate(terms):
            if index == self._forward_size:
                lines.append("# backward pass")
            if term.op is NEG and not term.uses:
                continue
            is_call = self._spell(term)
            is_forward = index < self._forward_size
            must_check = not term.passed_on
            is_activation = is_call and is_forward
            if term.uses == 1 and term.depth < MAX_DEPTH and not (must_check or is_activation):
                continue
            of = term.gradient_of
            if of and not is_forward and of.text in names and f"d_{of.text}" not in names:
                name = f"d_{of.text}"
            else:
                name = f"{'a' if is_activation else 'z' if is_forward else 't'}{next(serial)}"
            lines.append(f"{name} = {term.text}")
            term.text, term.precedence, term.depth = name, ATOM, 0
            names.add(name)
            if must_check:
                to_check.append(name)
        return lines + _check(to_check)

    def _spell(self, term: Term) -> bool:
        """Write the term's expression into `term.text`, and say whether it is a function call."""
        op, a, b = term.op, term.args[0], term.args[-1]
        assert op is not None
        term.depth = 1 + max([arg.depth for arg in term.args])
        if op is NEG:
            term.text, term.precedence = f"-{a.operand(ATOM)}", ARITHMETIC[op]
        elif op in ARITHMETIC:  # a + (b + c) keeps its brackets: floats do not associate
            term.precedence = rank = ARITHMETIC[op]
            term.text = f"{a.operand(rank)} {op.symbol} {b.operand(rank + 1)}"
        elif op is POW and b.text in self._constants and float(b.text).is_integer():
            # Any other ** could give a complex number, where pow() raises.
            term.text, term.precedence = f"{a.operand(ATOM)} ** {b.text}", POWER
        else:
            # A user's name for an operation is text, and must not become code.
            name = f"primitive{len(self._functions)}" if isinstance(op, Primitive) else op.name
            name = self._functions.setdefault(op, name)
            term.text = f"{name}({', '.join([arg.text for arg in term.args])})"
            return True
        return False

    def _loop(self, body: list[str]) -> list[str]:
        return [f"for {_targets(self._inputs)} in rows:", *[f"    {line}" for line in body]]

    def _define(self, parameter: str, start: list[str], body: list[str]) -> Callable[[Any], Any]:
        if self._captured:
            weights = _targets([self._terms[value] for value in self._captured])
            start = [*start, f"{weights} = [w._data for w in captured]"]
        self.source = "\n    ".join([f"def compiled({parameter}):", *start, *body]) + "\n"
        scope: dict[str, Any] = {name: op.forward for op, name in self._functions.items()}
        scope.update(isfinite=math.isfinite, captured=self._captured)
        exec(self.source, scope)
        compiled: Callable[[Any], Any] = scope.pop("compiled")
        return compiled


def map_numbers(convert: Callable[[Any], Any], result: Any) -> Any:
    """Apply `convert` to each `Value` or number in nested lists and tuples."""
    result = result.tolist() if hasattr(result, "tolist") else result
    if type(result) in (list, tuple):
        return type(result)([map_numbers(convert, part) for part in result])
    try:
        number = result if isinstance(result, Value) else finite(result)
    except TypeError:
        raise TypeError(
            f"a compiled function must return numbers, lists or tuples, not {describe(result)}"
        ) from None
    return convert(number)


def _spell_result(result: Any) -> str:
    if isinstance(result, Term):
        return result.text
    parts = ", ".join(map(_spell_result, result))
    return f"[{parts}]" if type(result) is list else f"({parts}{',' * (len(result) == 1)})"


def _targets(terms: Sequence[Term]) -> str:
    names = ", ".join([term.text for term in terms])
    return names if len(terms) > 1 else f"[{names}]"


def _check(names: list[str]) -> list[str]:
    total = " + ".join(names) if len(names) <= MAX_DEPTH else f"sum(({', '.join(names)}))"
    return [f"if not isfinite({total}):", "    raise OverflowError"] if names else []
