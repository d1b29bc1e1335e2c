"""The Python back end: print a program as straight-line Python on floats.

A result that is read once is written in place, so the code looks like a derivation by hand.
It raises if any number overflows, but need not say which: the function is then run again
without the compiler, and that gives the engine's own error.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, count, pairwise
from typing import Any

from ..operation import Op, Primitive
from ..ops import ADD, DIV, DOT, MUL, NEG, POW, SUB
from .program import COMPARISONS, FETCH, GIVEN, GUARD_TRUE, GUARDS, READ, Program

# Python's precedence, from loose to tight
CHOICE, SUM, PRODUCT, SIGN, POWER, ATOM = range(6)
OPERATORS = {ADD: SUM, SUB: SUM, MUL: PRODUCT, DIV: PRODUCT}
MAX_DEPTH = 40  # of an expression: Python's own compiler recurses into it
LINES_PER_PIECE = 5000  # it also takes some 3 kB for each line that it compiles at once

Code = tuple[Callable[..., Any], str]  # a function, and its source


def once(program: Program, spell_result: Callable[[list[str]], str]) -> Code:
    """Define `compiled(x, weights)`. It returns the result, or None if a guard fails."""
    printer = _Printer(program, miss=["return None"])
    results = [printer.texts[register] for register in program.results()]
    start = [f"{printer.targets} = x"] if program.inputs else []
    body = [*start, *printer.before, *printer.body, f"return {spell_result(results)}"]
    return printer.define("x, weights" if program.reads_weights() else "x", body)


def each(program: Program) -> Code:
    """Define `compiled(rows, weights)`. It returns each row's outputs, and the rows missed.

    A row is missed if a guard fails. It is then left out of the results, and listed by position.
    """
    printer = _Printer(program, _SKIP_ROW, has_loop=True)
    append = f"found.append([{', '.join([printer.texts[r] for r in program.outputs])}])"
    body = ["found = []", *printer.loop([append]), "return found, missed"]
    return printer.define("rows, weights", body)


def summed(program: Program, slots: int) -> Code:
    """Define `compiled(rows, weights)`. It returns totals over the rows, and the rows missed.

    The totals are the gradient in each of the first `slots` weights, and last the output.
    """
    [slopes], [output] = program.slopes, program.outputs
    printer = _Printer(program, _SKIP_ROW, [output, *[g for _, g in slopes]], has_loop=True)
    texts, constants = printer.texts, program.constants
    fixed = {int(constants[slot]): g for slot, g in slopes if slot in constants} | {slots: output}
    start = [" = ".join([*[f"g{slot}" for slot in fixed], "0.0"])]
    adds = [f"g{slot} += {texts[g]}" for slot, g in fixed.items()]
    if len(fixed) == slots + 1 == len(slopes) + 1:
        end = [f"totals = [{', '.join([f'g{slot}' for slot in range(slots + 1)])}]"]
    else:
        start.append(f"totals = [0.0] * {slots + 1}")
        end = [f"totals[{slot}] += g{slot}" for slot in fixed]
    for slot, g in slopes:
        if slot not in constants:  # it is looked up, and may turn out to be frozen
            adds.append(f"if (slot := int({texts[slot]})) < {slots}: totals[slot] += {texts[g]}")
    end += [*_check(["sum(totals)"]), "return totals, missed"]
    return printer.define("rows, weights", start + printer.loop(adds) + end)


_SIGNS = {"1.0": "+", "-1.0": "-"}
_SKIP_ROW = ["missed.append(position)", "continue"]


class _Printer:
    """Spells each instruction, into the lines `before` the loop over rows and its `body`."""

    def __init__(
        self,
        program: Program,
        miss: list[str],
        checked_later: Sequence[int] = (),
        has_loop: bool = False,
    ) -> None:
        self.program, self.miss, size = program, miss, len(program.instructions)
        self.texts, self.ranks, self.depths = [""] * size, [ATOM] * size, [0] * size
        self.functions: dict[Op, str] = {}
        self.serial, self.has_gradient = count(1), set[int]()
        for register, number in program.constants.items():
            self.texts[register] = text = repr(number)
            self.ranks[register] = SIGN if text[0] == "-" else ATOM
        for i, register in enumerate(program.inputs):
            self.texts[register] = f"x{i}"
        for register, slot in program.weights.items():
            self.texts[register] = f"w{slot}"
        names = [self.texts[register] for register in program.inputs]
        self.targets = ", ".join(names) if len(names) > 1 else f"[{''.join(names)}]"
        self.before, self.body = self._read_weights(), list[str]()
        self._spell_all(checked_later, has_loop)

    def _read_weights(self) -> list[str]:
        used = set(self.program.weights.values())
        span = range(min(used, default=0), max(used, default=-1) + 1)
        if len(used) < 2 or len(span) > 3 * len(used):
            return [f"w{slot} = weights[{slot}]" for slot in sorted(used)]
        names = ", ".join([f"w{slot}" if slot in used else "_" for slot in span])
        return [f"{names} = weights[{span.start}:{span.stop}]"]

    def _spell_all(self, checked_later: Sequence[int], has_loop: bool) -> None:
        program, texts = self.program, self.texts
        uses, must_check = program.survey(checked_later)
        varies = program.varying() if has_loop else [True] * len(uses)
        unchecked = [] if has_loop else program.inputs  # rows were checked as they were read
        checks: list[list[str]] = [[], [texts[r] for r in unchecked if must_check[r]]]
        backward_from = len(uses) if program.backward_from is None else program.backward_from
        is_forward = True
        for register, (op, args) in enumerate(program.instructions):
            if op is GIVEN:
                continue
            if is_forward and register >= backward_from:
                is_forward = False
                self.body.append("# backward pass")
            lines = self.body if varies[register] else self.before
            if op in GUARDS:
                lines.append(f"if {'not ' * (op is GUARD_TRUE)}{self._condition(args[0])}:")
                lines += [f"    {line}" for line in self.miss]
            elif uses[register] or must_check[register]:
                is_activation = self._spell(register, op, args, lines) and is_forward
                stands_alone = uses[register] > 1 or must_check[register] or is_activation
                if stands_alone or self.depths[register] >= MAX_DEPTH or not varies[register]:
                    letter = "a" if is_activation else "z" if is_forward else "t"
                    self._assign(register, letter, lines)
                if must_check[register]:
                    checks[varies[register]].append(texts[register])
        self.before += _check(checks[False])
        self.body += _check(checks[True])

    def _assign(self, register: int, letter: str, lines: list[str]) -> None:
        """Give the register's expression a line and a name of its own."""
        of = self.program.gradient_of.get(register) if letter == "t" else None
        # Equal parts of the graph share a register, and yet each has a gradient of its own.
        if of is not None and self.texts[of].isidentifier() and of not in self.has_gradient:
            self.has_gradient.add(of)
            name = f"d_{self.texts[of]}"
        else:
            name = f"{letter}{next(self.serial)}"
        lines.append(f"{name} = {self.texts[register]}")
        self.texts[register], self.ranks[register], self.depths[register] = name, ATOM, 0

    def _operand(self, register: int, rank: int) -> str:
        """Spell a register for a place that binds as tightly as `rank`."""
        text = self.texts[register]
        return text if self.ranks[register] >= rank else f"({text})"

    def _condition(self, register: int) -> str:
        if self.ranks[register] == CHOICE:
            return self.texts[register].removeprefix("1.0 if ").removesuffix(" else 0.0")
        return self.texts[register]

    def _spell(self, register: int, op: Op, args: tuple[int, ...], lines: list[str]) -> bool:
        """Note the register's expression, and say whether it is a function call."""
        a, b, operand, is_call = args[0], args[-1], self._operand, False
        self.depths[register] = 1 + max(map(self.depths.__getitem__, args))
        if op in OPERATORS:  # a + (b + c) keeps its brackets: floats do not associate
            rank = OPERATORS[op]
            text = f"{operand(a, rank)} {op.symbol} {operand(b, rank + 1)}"
        elif op is DOT:
            text, rank = self._spell_dot(register, args, lines), SUM
        elif op is NEG:
            text, rank = f"-{operand(a, ATOM)}", SIGN
        elif op in COMPARISONS:
            text, rank = f"1.0 if {operand(a, SUM)} {op.symbol} {operand(b, SUM)} else 0.0", CHOICE
        elif op is POW and self.program.constants.get(b, 0.5).is_integer():
            # Any other ** could give a complex number, where pow() raises.
            text, rank = f"{operand(a, ATOM)} ** {self.texts[b]}", POWER
        elif op is FETCH or op is READ:
            text, rank = f"{'table' if op is READ else 'weights'}[int({self.texts[a]})]", ATOM
        else:
            # A user's name for an operation is text, and must not become code.
            name = f"primitive{len(self.functions)}" if isinstance(op, Primitive) else op.name
            name = self.functions.setdefault(op, name)
            text, rank, is_call = f"{name}({', '.join([self.texts[r] for r in args])})", ATOM, True
        self.texts[register], self.ranks[register] = text, rank
        return is_call

    def _spell_dot(self, register: int, args: tuple[int, ...], lines: list[str]) -> str:
        operand, texts, n = self._operand, self.texts, len(args) // 2
        text, terms = operand(args[-1], SUM), 0
        for a, b in zip(args, args[n:-1]):
            a, b = (b, a) if texts[a] in _SIGNS else (a, b)
            if sign := _SIGNS.get(texts[b]):
                text += f" {sign} {operand(a, PRODUCT)}"
            else:
                text += f" + {operand(a, PRODUCT)} * {operand(b, SIGN)}"
            if (terms := terms + 1) % MAX_DEPTH == 0 and terms < n:
                lines.append(f"{(name := f's{next(self.serial)}')} = {text.removeprefix('0.0 + ')}")
                text = name
        self.depths[register] += min(n, MAX_DEPTH) // 2
        return text.removeprefix("0.0 + ")

    def loop(self, ending: list[str]) -> list[str]:
        """Return the body, and then `ending`, for each row."""
        has_guards = any(op in GUARDS for op, _ in self.program.instructions)
        head = (
            f"for position, ({self.targets}) in enumerate(rows):"
            if has_guards
            else f"for {self.targets} in rows:"
        )
        return [*self.before, "missed = []", head, *[f"    {line}" for line in self.body + ending]]

    def define(self, parameters: str, body: list[str]) -> Code:
        source = "\n    ".join([f"def compiled({parameters}):", *body]) + "\n"
        scope: dict[str, Any] = {name: op.forward for op, name in self.functions.items()}
        scope.update(isfinite=math.isfinite, table=self.program.table)
        if len(body) > 4 * LINES_PER_PIECE and parameters[0] == "x":
            return _in_pieces(parameters.split(", "), body, scope), source
        exec(source, scope)
        return scope.pop("compiled"), source


def _in_pieces(parameters: list[str], body: list[str], scope: dict[str, Any]) -> Callable[..., Any]:
    """Define a very long function a piece at a time. Each hands on the variables needed later."""
    starts = [  # never between a guard and its return
        i + body[i].startswith(" ") for i in range(0, len(body) - 1, LINES_PER_PIECE)
    ]
    texts = ["\n    ".join(body[a:b]) for a, b in pairwise([*starts, len(body)])]
    names = [set(re.findall(r"\b(?:d_)*[xwazts]\d+|\bx\b|weights", text)) for text in texts]
    uses, known, pieces = Counter(chain(*names)), set(parameters), []
    for text, own in zip(texts, names):
        uses.subtract(own)
        reads, keeps = list(own & known), [name for name in own - known if uses[name]]
        exec(f"def piece({', '.join(reads)}):\n    {text}\n    return [{', '.join(keeps)}]", scope)
        pieces.append((scope.pop("piece"), reads, keeps))
        known.update(keeps)

    def compiled(*arguments: Any) -> Any:
        variables = dict(zip(parameters, arguments))
        for piece, reads, keeps in pieces:
            if (result := piece(*map(variables.__getitem__, reads))) is None:
                break
            variables.update(zip(keeps, result) if keeps else ())
        return result

    return compiled


def _check(names: list[str]) -> list[str]:
    total = " + ".join(names) if len(names) <= MAX_DEPTH else f"sum(({', '.join(names)}))"
    return [f"if not isfinite({total}):", "    raise OverflowError"] if names else []
