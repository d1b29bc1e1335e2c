"""The Python back end: print a program as straight-line Python on floats.

A result that is read once is written in place, so the code looks like a derivation by hand.
It raises if any number overflows, but need not say which: the function is then run again
without the compiler, and that gives the engine's own error.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from ..operation import Op, Primitive
from ..ops import ADD, DIV, DOT, MUL, NEG, POW, SUB
from .program import COMPARISONS, FETCH, GIVEN, GUARD_TRUE, GUARDS, READ, NotCompiledError, Program

# Python's precedence, from loose to tight
CHOICE, SUM, PRODUCT, SIGN, POWER, ATOM = range(6)
OPERATORS = {ADD: SUM, SUB: SUM, MUL: PRODUCT, DIV: PRODUCT}
MAX_DEPTH = 40  # of an expression: Python's own compiler recurses into it
MAX_LINES = 200_000  # it also takes some 3 kB of memory for each line

Code = tuple[Callable[..., Any], str]  # a function, and its source


def once(program: Program, spell_result: Callable[[list[str]], str]) -> Code:
    """Define `compiled(x, weights)`. It returns the result, or None if a guard fails."""
    printer = _Printer(program, has_loop=False)
    results = [printer.texts[register] for register in program.results()]
    start = [f"{printer.targets} = x"] if program.inputs else []
    body = [*start, *printer.before, *printer.body, f"return {spell_result(results)}"]
    if len(body) > MAX_LINES:
        reason = f"it would take over {MAX_LINES:,} lines of Python"
        raise NotCompiledError(reason, 'Compile a smaller part, or pass backend="numba".')
    return printer.define("x, weights" if program.reads_weights() else "x", body)


def each(program: Program) -> Code:
    """Define `compiled(rows, weights)`. It returns each row's outputs, and the rows missed.

    A row is missed if a guard fails. It is then left out of the results, and listed by position.
    """
    printer = _Printer(program, has_loop=True)
    append = f"found.append([{', '.join([printer.texts[r] for r in program.outputs])}])"
    body = ["found = []", *printer.loop([append]), "return found, missed"]
    return printer.define("rows, weights", body)


def summed(program: Program, slots: int) -> Code:
    """Define `compiled(rows, weights)`. It returns totals over the rows, and the rows missed.

    The totals are the gradient in each of the first `slots` weights, and last the output.
    """
    [slopes], [output] = program.slopes, program.outputs
    printer = _Printer(program, has_loop=True, checked_later=[output, *[g for _, g in slopes]])
    texts, constants = printer.texts, program.constants
    # A total whose slot is known has a variable, g0 and so on. The others go straight to the list.
    fixed = {int(constants[slot]): g for slot, g in slopes if slot in constants} | {slots: output}
    start = [" = ".join([*[f"g{slot}" for slot in fixed], "0.0"])]
    adds = [f"g{slot} += {texts[g]}" for slot, g in fixed.items()]
    all_are_fixed = len(fixed) == slots + 1 == len(slopes) + 1
    if all_are_fixed:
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
_SKIP_ROW = ["    missed.append(position)", "    continue"]


class _Printer:
    """Spells each instruction, into the lines `before` the loop over rows and its `body`."""

    def __init__(self, program: Program, has_loop: bool, checked_later: Sequence[int] = ()) -> None:
        self.program = program
        size = len(program.instructions)
        self.texts = [""] * size  # for each register: its name or its expression,
        self.ranks = [ATOM] * size  # how tightly that binds,
        self.depths = [0] * size  # and how deeply it is nested
        self.functions: dict[Op, str] = {}  # the name by which the code calls each
        self.serial = count(1)  # for naming variables
        self.has_gradient: set[int] = set()  # the registers for which the name d_... is taken
        for register, number in program.constants.items():
            text = repr(number)
            self.texts[register] = text
            self.ranks[register] = SIGN if text[0] == "-" else ATOM
        for i, register in enumerate(program.inputs):
            self.texts[register] = f"x{i}"
        for register, slot in program.weights.items():
            self.texts[register] = f"w{slot}"
        names = [self.texts[register] for register in program.inputs]
        self.targets = ", ".join(names) if len(names) > 1 else f"[{''.join(names)}]"
        self.before = self._read_weights()
        self.body: list[str] = []
        self._spell_all(checked_later, has_loop)

    def _read_weights(self) -> list[str]:
        """Return the lines that name the weights. If most of a slice is used, we unpack it."""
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
        checks = {False: [], True: [texts[r] for r in unchecked if must_check[r]]}  # by `varies`
        backward_from = len(uses) if program.backward_from is None else program.backward_from
        letter = "z"  # for the names of variables: z in the forward pass, and t after it
        for register, (op, args) in enumerate(program.instructions):
            if op is GIVEN:
                continue
            if letter == "z" and register >= backward_from:
                letter = "t"
                self.body.append("# backward pass")
            lines = self.body if varies[register] else self.before
            if op in GUARDS:
                lines.append(f"if {'not ' * (op is GUARD_TRUE)}{self._condition(args[0])}:")
                lines += _SKIP_ROW if has_loop else ["    return None"]
            elif uses[register] or must_check[register]:
                is_activation = self._spell(register, op, args, lines) and letter == "z"
                stands_alone = uses[register] > 1 or must_check[register] or is_activation
                if stands_alone or self.depths[register] >= MAX_DEPTH or not varies[register]:
                    self._assign(register, "a" if is_activation else letter, lines)
                if must_check[register]:
                    checks[varies[register]].append(texts[register])
        self.before += _check(checks[False])
        self.body += _check(checks[True])

    def _assign(self, register: int, letter: str, lines: list[str]) -> None:
        """Give the register's expression a line and a name of its own."""
        of = self.program.gradient_of.get(register) if letter == "t" else None  # whose gradient?
        # Equal parts of the graph share a register, and yet each has a gradient of its own.
        if of is not None and self.texts[of].isidentifier() and of not in self.has_gradient:
            self.has_gradient.add(of)
            name = f"d_{self.texts[of]}"
        else:
            name = f"{letter}{next(self.serial)}"
        lines.append(f"{name} = {self.texts[register]}")
        self.texts[register] = name
        self.ranks[register] = ATOM
        self.depths[register] = 0

    def _operand(self, register: int, rank: int) -> str:
        """Spell a register for a place that binds as tightly as `rank`."""
        text = self.texts[register]
        return text if self.ranks[register] >= rank else f"({text})"

    def _condition(self, register: int) -> str:
        """Spell a register for an `if`, where a comparison need not be made a number first."""
        if self.ranks[register] == CHOICE:
            return self.texts[register].removeprefix("1.0 if ").removesuffix(" else 0.0")
        return self.texts[register]

    def _spell(self, register: int, op: Op, args: tuple[int, ...], lines: list[str]) -> bool:
        """Note the register's expression, and say whether it is a function call."""
        a, b = args[0], args[-1]
        operand = self._operand
        is_call = False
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
            text, rank = f"{name}({', '.join([self.texts[r] for r in args])})", ATOM
            is_call = True
        self.texts[register], self.ranks[register] = text, rank
        return is_call

    def _spell_dot(self, register: int, args: tuple[int, ...], lines: list[str]) -> str:
        """Spell a sum of products. A long one is broken up, and its parts added to `lines`."""
        operand, texts = self._operand, self.texts
        n = len(args) // 2
        text = operand(args[-1], SUM)
        for terms, (a, b) in enumerate(zip(args, args[n:-1]), start=1):
            if texts[a] in _SIGNS:  # a factor of 1 or -1 is written as a sign
                a, b = b, a
            if sign := _SIGNS.get(texts[b]):
                text += f" {sign} {operand(a, PRODUCT)}"
            else:
                text += f" + {operand(a, PRODUCT)} * {operand(b, SIGN)}"
            if terms % MAX_DEPTH == 0 and terms < n:
                name = f"s{next(self.serial)}"
                lines.append(f"{name} = {text.removeprefix('0.0 + ')}")
                text = name
        self.depths[register] += min(n, MAX_DEPTH) // 2
        return text.removeprefix("0.0 + ")

    def loop(self, ending: list[str]) -> list[str]:
        """Return the body, and then `ending`, for each row."""
        has_guards = any(op in GUARDS for op, _ in self.program.instructions)
        head = f"for {self.targets} in rows:"
        if has_guards:
            head = f"for position, ({self.targets}) in enumerate(rows):"
        return [*self.before, "missed = []", head, *[f"    {line}" for line in self.body + ending]]

    def define(self, parameters: str, body: list[str]) -> Code:
        """Make a function of these lines."""
        source = "\n    ".join([f"def compiled({parameters}):", *body]) + "\n"
        scope: dict[str, Any] = {name: op.forward for op, name in self.functions.items()}
        scope.update(isfinite=math.isfinite, inf=math.inf, table=self.program.table)
        exec(source, scope)
        return scope.pop("compiled"), source


def _check(names: list[str]) -> list[str]:
    """Return the lines that raise if one of these is inf or nan, as their sum then is."""
    total = " + ".join(names) if len(names) <= MAX_DEPTH else f"sum(({', '.join(names)}))"
    return [f"if not isfinite({total}):", "    raise OverflowError"] if names else []
