"""Turn a program into code for the interpreter: a flat list of whole numbers.

Every operand is an address in one array of floats. A register that differs from row to row takes
32 places there, or just one in a program for rows that come singly. The code is a series of runs:

    opcode, how many instructions of that kind follow, and then each one's addresses
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from ...operation import Op
from ...ops import ADD, DOT, MUL
from ..program import FETCH, GIVEN, GUARD_FALSE, GUARD_TRUE, Program
from .lanes import LANES

# The interpreter's own opcodes. Those of the table's operations follow from FIRST_OP.
END, SPREAD, NARROW_DOT, WIDE_DOT, GATHER, IF_TRUE, IF_FALSE = range(7)
MASK, INNER_PRODUCTS, SCATTER, EMIT, FIRST_OP = range(7, 12)

ALIVE = 0  # the address of a 1 for each row that is still on this path, else 0
RULE_LANES = 4 * LANES  # an optimizer's rule has no dots, so it can take more at once
WEIGHTS = RULE_LANES  # the address of the first weight

Run = tuple[int, list[int]]  # an opcode, and the addresses of one instruction


class Routine(NamedTuple):
    """An assembled program. Its three parts run once per step, per block of rows, and after it."""

    parts: list[list[int]]
    inputs: list[int]
    outputs: list[int]
    constants: dict[int, float]  # by address
    end: int  # of its memory


class Assembler:
    """Lays one program out in the memory from `start` on, for blocks of `width` rows."""

    def __init__(
        self,
        program: Program,
        opcodes: Mapping[Op, int],
        start: int,
        width: int,
        weights: int = WEIGHTS,
    ) -> None:
        self.program, self.opcodes, self.end, self.width = program, opcodes, start, width
        self.instructions, self.varies = list(program.instructions), program.varying()
        self.uses, must_check = program.survey()
        self.to_check = [register for register, check in enumerate(must_check) if check]
        self.constants: dict[int, float] = {}
        self.addresses = [0] * len(self.instructions)
        self.spread: dict[int, int] = {}  # the address of a number: that of its 32 copies
        self.zero, self.one = self._constant(0.0), self._constant(1.0)
        for register, slot in program.weights.items():
            self.addresses[register] = weights + slot
        for register, number in program.constants.items():
            self.addresses[register] = self._constant(number)
        for register in program.inputs:
            self.addresses[register] = self._allocate(width)
        self.unit = len(self.instructions)  # one more register, which holds 1
        self.addresses.append(self.one)
        self.varies.append(False)
        if width <= LANES:  # a dot has no more lanes than that
            self._fuse_sums()

    def with_outputs(self) -> Routine:
        """Assemble the program so that it writes out each row's results."""
        self._assemble()
        outputs = [self._as_rows(register) for register in self.program.results()]
        return self._routine([(EMIT, [address, i]) for i, address in enumerate(outputs)], outputs)

    def with_totals(self, loss_slot: int) -> Routine:
        """Assemble the program so that it adds its gradient and its output to the totals."""
        program, [slopes] = self.program, self.program.slopes
        fixed = [(int(program.constants[s]), g) for s, g in slopes if s in program.constants]
        fixed.append((loss_slot, program.outputs[0]))
        looked_up = [(slot, g) for slot, g in slopes if slot not in program.constants]
        # In a block, a gradient that is a sum of products is added up without ever being stored.
        products = [(slot, self._take_products(g)) for slot, g in fixed if self.width > 1]
        self._assemble()
        ending = [(SCATTER, [self._as_rows(slot), self._as_rows(g)]) for slot, g in looked_up]
        if self.width == 1:
            ending += [(SCATTER, [self._constant(slot), self.addresses[g]]) for slot, g in fixed]
        by_factor: dict[int, list[int]] = {}
        for slot, pairs in products:
            for a, b in pairs:
                a, b = self._as_own_rows(a), self._as_own_rows(b)
                by_factor.setdefault(a, []).extend((slot, b))
        factors = {*by_factor, *[b for rest in by_factor.values() for b in rest[1::2]]} - {ALIVE}
        ending += [(MASK, [address]) for address in sorted(factors)]
        ending += [(INNER_PRODUCTS, [a, len(rest) // 2, *rest]) for a, rest in by_factor.items()]
        return self._routine(ending, [])

    def _fuse_sums(self) -> None:
        """Rewrite `a * b + c * d + ...`, as plain scalar code makes it, into one dot."""
        sums: dict[int, tuple[list[int], list[int], int]] = {}
        for register, (op, args) in enumerate(self.instructions):
            if op is ADD:
                so_far, term = args
                is_open = so_far in sums and self._take(so_far)
                lefts, rights, start = sums.pop(so_far) if is_open else ([], [], so_far)
                made_by, factors = self.instructions[term]
                a, b = factors if made_by is MUL and self._take(term) else (term, self.unit)
                lefts.append(a)
                rights.append(b)
                sums[register] = lefts, rights, start
        for register, (lefts, rights, start) in sums.items():
            if rights != [self.unit]:
                self.instructions[register] = DOT, (*lefts, *rights, start)

    def _take(self, register: int) -> bool:
        """Drop an instruction whose work its only user will take over, if it has only one."""
        if is_private := self.uses[register] == 1:
            self.instructions[register] = GIVEN, ()
        return is_private

    def _take_products(self, register: int) -> list[tuple[int, int]]:
        op, args = self.instructions[register]
        if op is MUL or (op is DOT and self.program.constants.get(args[-1]) == 0):
            pairs = list(zip(args, args[len(args) // 2 : len(args) // 2 * 2]))
            if all([self.varies[a] and self.varies[b] for a, b in pairs]) and self._take(register):
                return pairs
        return [(register, self.unit)]

    def _assemble(self) -> None:
        """Order the instructions by depth, so that those of one kind form long runs."""
        depths, work = [0] * len(self.addresses), []
        is_checked = set(self.to_check)
        for register, (op, args) in enumerate(self.instructions):
            if args and (self.uses[register] or register in is_checked or op in _GUARD_CODES):
                depths[register] = 1 + max(map(depths.__getitem__, args))
                work.append((depths[register], self.opcodes.get(op, 0), register))
        self.before: list[Run] = []
        self.body: list[Run] = []
        for _, _, register in sorted(work):
            (self.body if self.varies[register] else self.before).append(self._encode(register))
        # 0 * x is nan unless x is finite, so one dot and one guard check them all.
        kept = [r for r in self.to_check if self.addresses[r]]
        for varies, runs in (False, self.before), (True, self.body):
            checked = [self.addresses[r] for r in kept if self.varies[r] == varies]
            out, is_wide = self._allocate(self.width), varies and self.width > 1
            checked = [
                x + k for x in checked for k in range(0, self.width if is_wide else 1, LANES)
            ]
            pairs = [address for x in checked for address in (self.zero, x)]
            if is_wide:
                runs.append((WIDE_DOT, [out, self._spread(self.zero), len(checked), *pairs, 0]))
            else:
                runs.append((NARROW_DOT, [out, self.zero, len(checked), *pairs]))
            runs.append((IF_FALSE, [out]))

    def _encode(self, register: int) -> Run:
        (op, args), addresses = self.instructions[register], self.addresses
        is_wide = self.varies[register] and self.width > 1
        locate = self._as_rows if is_wide else addresses.__getitem__
        if op in _GUARD_CODES:
            return _GUARD_CODES[op], [locate(args[0])]
        addresses[register] = out = self._allocate(self.width if is_wide else 1)
        if op is not DOT:
            return GATHER if op is FETCH else self.opcodes[op], [out, *map(locate, args)]
        n = len(args) // 2
        if not is_wide:
            pairs = [0] * (2 * n)
            pairs[::2], pairs[1::2] = map(locate, args[:n]), map(locate, args[n:-1])
            return NARROW_DOT, [out, locate(args[-1]), n, *pairs]
        scaled: list[int] = []  # a number times 32 rows: a weight, usually
        paired: list[int] = []
        for a, b in zip(args, args[n:-1]):
            a, b = (b, a) if self.varies[a] else (a, b)
            (paired if self.varies[a] else scaled).extend((addresses[a], locate(b)))
        return WIDE_DOT, [
            out,
            locate(args[-1]),
            len(scaled) // 2,
            *scaled,
            len(paired) // 2,
            *paired,
        ]

    def _as_rows(self, register: int) -> int:
        """Return the address of a register's number for each row."""
        address = self.addresses[register]
        return address if self.varies[register] or self.width == 1 else self._spread(address)

    def _as_own_rows(self, register: int) -> int:
        """Like `_as_rows`, but the address may be masked: it is written anew for each block."""
        if self.varies[register] or register == self.unit:
            return ALIVE if register == self.unit else self.addresses[register]
        out = self._allocate(self.width)
        self.body.append((SPREAD, [out, self.addresses[register]]))
        return out

    def _spread(self, address: int) -> int:
        if address not in self.spread:
            self.spread[address] = self._allocate(self.width)
        return self.spread[address]

    def _constant(self, number: float) -> int:
        self.constants[address := self._allocate(1)] = number
        return address

    def _allocate(self, size: int) -> int:
        address = self.end if size == 1 else -(-self.end // 8) * 8  # on a line of the cache
        self.end = address + size
        return address

    def _routine(self, ending: list[Run], outputs: list[int]) -> Routine:
        before = self.before + [
            (SPREAD, [out + offset, address])
            for address, out in self.spread.items()
            for offset in range(0, self.width, LANES)
        ]
        inputs = [self.addresses[register] for register in self.program.inputs]
        parts = [_in_runs(part) for part in (before, self.body, ending)]
        return Routine(parts, inputs, outputs, self.constants, self.end)


_GUARD_CODES = {GUARD_TRUE: IF_TRUE, GUARD_FALSE: IF_FALSE}


def _in_runs(instructions: Iterable[Run]) -> list[int]:
    code: list[int] = []
    for opcode, run in groupby(instructions, lambda instruction: instruction[0]):
        members = list(run)
        code += opcode, len(members)
        for _, addresses in members:
            code += addresses
    return [*code, END]
