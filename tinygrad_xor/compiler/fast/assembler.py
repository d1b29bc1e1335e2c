"""Turn a program into instructions for the interpreter.

Every operand is an address in one array of floats. A register that differs from row to row takes
32 places there, or just one in a program for rows that come singly.
"""

from __future__ import annotations

from itertools import chain

from ...operation import Op
from ...ops import ADD, DOT, MUL
from ..program import FETCH, GIVEN, GUARD_TRUE, GUARDS, READ, Program
from .layout import ALIVE, FLOATS_PER_LINE, WEIGHTS

# An operation of the table, or the name of a function of the interpreter, and its addresses
Instruction = tuple[Op | str, list[int]]


class Assembler:
    """Lays one program out in the memory from `start` on, for blocks of `width` rows.

    `.before` runs once for a batch, and `.body` for each block. Then the block's results are at
    the addresses `.outputs`. Or else, with `slots`, it has been added to the totals at `totals`.
    """

    def __init__(
        self, program: Program, start: int, width: int, weights: int, totals: int, slots: int
    ) -> None:
        self.program = program
        self.width = width
        self.end = start + len(program.table)  # of the memory that is taken so far
        # Where each kind of lookup may read: a start and a length
        self.stretches = {FETCH: [WEIGHTS, weights], READ: [start, len(program.table)]}
        self.instructions = list(program.instructions)  # a copy, since we rewrite some
        self.varies = program.varying()
        self.uses, self.must_check = program.survey()
        self.constants: dict[int, float] = {}  # by address
        self.addresses = [0] * len(self.instructions)
        self.spread: dict[int, int] = {}  # the address of a number: that of its 32 copies
        self.before: list[Instruction] = []
        self.body: list[Instruction] = []
        self.outputs: list[int] = []
        for register, slot in program.weights.items():
            self.addresses[register] = WEIGHTS + slot
        for register, number in program.constants.items():
            self.addresses[register] = self._constant(number)
        for register in program.inputs:
            self.addresses[register] = self._allocate(width)
        self.unit = len(self.instructions)  # one more register, which holds 1
        self.addresses.append(self._constant(1.0))
        self.varies.append(False)
        self._fuse_sums()
        if slots:
            self._assemble_totals(totals, slots)
        else:
            self._assemble()
            self.outputs = [self._as_rows(register) for register in program.results()]
        self.before += [("to_lanes", [out, address]) for address, out in self.spread.items()]

    def _assemble_totals(self, totals: int, slots: int) -> None:
        """Assemble the program, and then the adding of its gradients and output to the totals."""
        [slopes] = self.program.slopes
        [output] = self.program.outputs
        known = self.program.constants
        terms = [(totals + int(known[slot]), g) for slot, g in slopes if slot in known]
        terms.append((totals + slots, output))
        # In a block, a gradient that is a sum of products is added up without ever being stored.
        products = [(total, self._take_products(g)) for total, g in terms if self.width > 1]
        self._assemble()
        for slot, g in slopes:
            if slot not in known:  # it is looked up. If frozen, it is past `slots`, and is skipped
                self.body.append(
                    ("scatter", [self._as_rows(g), self._as_rows(slot), totals, slots])
                )
        if self.width == 1:
            self.body += [(ADD, [total, total, self.addresses[g]]) for total, g in terms]
            return
        by_factor: dict[int, list[int]] = {}  # for each, pairs of a total and the other factor
        for total, pairs in products:
            for a, b in pairs:
                by_factor.setdefault(self._as_own_rows(a), []).extend((total, self._as_own_rows(b)))
        factors = {*by_factor, *[b for rest in by_factor.values() for b in rest[1::2]]} - {ALIVE}
        self.body += [("mask", [address]) for address in sorted(factors)]
        self.body += [("inner_products", [a, len(x) // 2, *x]) for a, x in by_factor.items()]

    def _fuse_sums(self) -> None:
        """Rewrite `a * b + c * d + ...`, as plain scalar code makes it, into one dot."""
        sums: dict[int, tuple[list[int], list[int], int]] = {}  # two lists of factors, and a start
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
        is_private = self.uses[register] == 1
        if is_private:
            self.instructions[register] = GIVEN, ()
        return is_private

    def _take_products(self, register: int) -> list[tuple[int, int]]:
        """Return pairs of registers whose products add up to this one."""
        op, args = self.instructions[register]
        if op is MUL or (op is DOT and self.program.constants.get(args[-1]) == 0):
            n = len(args) // 2
            pairs = list(zip(args[:n], args[n:]))
            if all([self.varies[a] and self.varies[b] for a, b in pairs]) and self._take(register):
                return pairs
        return [(register, self.unit)]

    def _assemble(self) -> None:
        """Order the instructions by depth, so that those of one kind form long runs."""
        depths = [0] * len(self.addresses)
        work = []
        for register, (op, args) in enumerate(self.instructions):
            if args and (self.uses[register] or self.must_check[register] or op in GUARDS):
                depths[register] = 1 + max(map(depths.__getitem__, args))
                work.append((depths[register], op.name, register))
        for _, _, register in sorted(work):
            part = self.body if self.varies[register] else self.before
            part.append(self._encode(register))
        self._check_finite()

    def _check_finite(self) -> None:
        """Drop each row with an inf or nan. For those 0 * x is nan, so one dot finds them all."""
        kept = [r for r, check in enumerate(self.must_check) if check and self.addresses[r]]
        zero = self._constant(0.0)
        for varies, part in (False, self.before), (True, self.body):
            pairs = [x for r in kept if self.varies[r] == varies for x in (zero, self.addresses[r])]
            out = self._allocate(self.width)
            n = len(pairs) // 2
            if varies and self.width > 1:
                part += [("wide_dot", [out, self._spread(zero), n, 0, *pairs]), ("guard", [out, 0])]
            elif pairs:
                part += [("narrow_dot", [out, zero, n, *pairs]), ("guard", [out, 0])]

    def _encode(self, register: int) -> Instruction:
        """Give a register its place in the memory, and return the instruction that fills it."""
        op, args = self.instructions[register]
        addresses = self.addresses
        is_wide = self.varies[register] and self.width > 1
        locate = self._as_rows if is_wide else addresses.__getitem__
        if op in GUARDS:
            return "guard", [locate(args[0]), op is GUARD_TRUE]
        out = self._allocate(self.width if is_wide else 1)
        addresses[register] = out
        if op in self.stretches:
            return "gather", [out, locate(args[0]), *self.stretches[op]]
        if op is not DOT:
            return op, [out, *map(locate, args)]
        n = len(args) // 2
        if not is_wide:
            pairs = map(locate, chain.from_iterable(zip(args, args[n:-1])))
            return "narrow_dot", [out, locate(args[-1]), n, *pairs]
        scaled: list[int] = []  # a number times 32 rows: a weight, usually
        paired: list[int] = []  # 32 rows times 32 rows
        for a, b in zip(args, args[n:-1]):
            if self.varies[a]:
                a, b = b, a
            group = paired if self.varies[a] else scaled
            group += addresses[a], locate(b)
        terms = [len(scaled) // 2, len(paired) // 2, *scaled, *paired]
        return "wide_dot", [out, locate(args[-1]), *terms]

    def _as_rows(self, register: int) -> int:
        """Return the address of a register's number for each row."""
        address = self.addresses[register]
        return address if self.varies[register] or self.width == 1 else self._spread(address)

    def _as_own_rows(self, register: int) -> int:
        """Like `_as_rows`, but the address may be masked: it is written anew for each block."""
        if self.varies[register] or register == self.unit:
            return ALIVE if register == self.unit else self.addresses[register]
        out = self._allocate(self.width)
        self.body.append(("to_lanes", [out, self.addresses[register]]))
        return out

    def _spread(self, address: int) -> int:
        """Return the address of a copy of this number for each row."""
        if address not in self.spread:
            self.spread[address] = self._allocate(self.width)
        return self.spread[address]

    def _constant(self, number: float) -> int:
        address = self._allocate(1)
        self.constants[address] = number
        return address

    def _allocate(self, size: int) -> int:
        address = self.end if size == 1 else self.end + -self.end % FLOATS_PER_LINE
        self.end = address + size
        return address
