"""Compiled results have f's own types, dtypes and shapes, though compiled code has only floats."""

import random
import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from support import ROOT

from tinygrad_xor import jit, vmap

pytestmark = pytest.mark.filterwarnings("ignore:(jit|vmap) runs")
on_both = pytest.mark.parametrize("backend", ["python", "numba"])
A = np.array
FLAG, BYTES = True, A([200, 100], "u1")


def assert_same(found, expected, context=None):
    assert type(found) is type(expected), context
    if isinstance(expected, tuple | list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs, context)
        return
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), context
    assert np.allclose(found, expected, rtol=1e-9, atol=1e-12, equal_nan=True), context


def clipped(x):
    x[x < 0] = 0
    return x


def halve_the_first(r):
    r[0] = r[0] / 2
    return r


def by_pattern(p):
    match p[1]:
        case True:
            return p[0]
    return -p[0]


CASES = {
    "zeros_like": (np.zeros_like, [np.ones(2)] * 2),
    "all replaced": (clipped, [A([-1.0, -2.0]), A([-3.0, -4.0])]),
    "pad": (lambda x: np.pad(x, 1), [A([1.0, 2.0]), A([3.0, 4.0])]),
    "dot of masks": (lambda x: np.dot(x > 0, x > -1), [A([1.0, -2.0]), A([1.0, 2.0])]),
    "long dot of masks": (lambda x: 0.5 * np.dot(x > 0, x > -1), [-np.ones(9), np.ones(9)]),
    "three truths": (lambda x: x[3] * ((x[0] > 0) + (x[1] > 0) + (x[2] > 0)), [A([1.0, 0, 1, 0]), A([1.0, 0, 1, 1])]),
    "is True": (lambda p: p[0] if p[1] is True else -p[0], [[1.0, False], [1.0, True]]),
    "case True": (by_pattern, [[1.0, False], [1.0, True]]),
    "is FLAG": (lambda x: x if (x > 0) is FLAG else -x, [0.0, 1.0, -1.0]),
    "is a truth": (lambda x: x if (x > 0) is (x > -5) else -x, [0.0, -1.0, 1.0, -9.0]),
    "is NumPy's": (lambda x: x[1] if (x[0] > 0) is True else -x[1], [A([1.0, 0]), A([1.0, 2])]),
    "store in ints": (halve_the_first, [A([2, 2]), A([3, 3]), A([3.0, 3.0])]),
    "store in an array of arguments": (lambda n: halve_the_first(A([n, n])), [2, 3]),
    "store in a full array": (lambda n: halve_the_first(np.full(2, n)), [2, 3]),
    "dtype": (lambda x: x.sum() / 255 if x.dtype.kind == "i" else x.sum() / 1, [A([0, 0]), A([255, 255])]),
    "type": (lambda x: x * len(type(x).__name__), [0.0, 2.0]),
    "bytes": (lambda x: x * 2, [A([1, 2], "u1"), A([200, 2], "u1")]),
    "int32": (lambda x: x * x, [A([3], "i4"), A([2**20], "i4")]),
    "float32": (lambda x: (x * 2, x[0]), [A([1, 2], "f4"), A([3, 4], "f4")]),
    "float32 at a tie": (lambda x: np.where(x > 0.1, 1.0, 0.0), [A([0], "f4"), A([0.1], "f4")]),
    "captured bytes": (lambda n: (BYTES + n).mean(), [0, 1, 100]),
    "no int": (lambda a: a[1] if isinstance(a[0], int) else 2 * a[1], [[np.int64(1), 0.0], [np.int64(1), 1.0]]),
    "scalars": (lambda x: [x + 1, x > 0, x / 2], [1, 2, np.int64(1), np.int64(2), 1.0, np.float64(1), True]),
    "no axes": (lambda x: (x, x + 1), [A(1.0), A(2.0)]),
    "no entries": (lambda x: (x, x.sum()), [np.zeros((0, 2))] * 2),
    "tiny results": (lambda x: 1e-15 * x * (2 if hasattr(x, "hex") else 3) * 1e-3, [1.0, 2.0]),
}  # fmt: skip


@on_both
@pytest.mark.parametrize("case", CASES)
def test_jit_gives_what_f_gives_whatever_came_before(case, backend):
    f, points = CASES[case]
    fast = jit(f, backend="auto" if case in ("dtype", "type") else backend)
    for x in points * 2:
        expected = f(x.copy() if isinstance(x, np.ndarray) else x)
        assert repr(fast(x)) == repr(expected)


@on_both
def test_a_mask_from_vmap_is_a_mask(backend):
    xs = np.arange(100.0)
    assert xs[vmap(lambda x: (x > 10) * (x < 13), backend=backend)(xs)].tolist() == [11, 12]


@on_both
def test_rows_of_ints_and_bools_are_stacked_as_a_loop_would(backend):
    ints, flags = np.arange(-3, 4), A([False, True, True])
    assert_same(vmap(lambda x: np.where(x > 0, x, 0), backend=backend)(ints), np.maximum(ints, 0))
    signed = vmap(lambda x, flag: x if flag is True else -x, backend=backend)
    assert signed([1.0] * 3, flags.tolist()) == [-1, 1, 1]
    assert signed(np.ones(3), flags).tolist() == [-1, -1, -1]  # NumPy's True is not Python's


# Random programs. V is an array of three entries, and S a single number.

GRAMMAR = {
    "V": (
        ["x", "x", "y", "y", "floats", "ints", "flags"],
        [
            *["V + V", "V * V", "V - S", "S * V", "V / 2", "V // 2", "V % 2", "V ** 2", "abs(V)"],
            *["V > S", "V == V", "(V > 0) & (V < 2)", "~(V > 0)", "(V > 0) + (V > 1)", "V[::-1]"],
            *["np.where(V > 0, V, S)", "np.maximum(V, V)", "np.clip(V, 0, 1)", "np.cumsum(V)"],
            *["np.zeros_like(V)", "np.full_like(V, 0.5)", "np.pad(V, 1)[:3]", "np.sort(V)"],
            *["np.sign(V)", "np.tanh(V * 1.0)", "np.stack([S, S, S])", "V.astype(float)"],
        ],
    ),
    "S": (
        ["x[0]", "x[1]", "y[2]", "2", "0.5", "0", "True"],
        [
            *["S + S", "S * S", "S > S", "(S > 0) + (S > 0)", "(S > 0) * (S > 0)", "max(S, S)"],
            *["V.sum()", "V.mean()", "V.max()", "np.dot(V, V)", "V @ V", "np.argmax(V)", "V[1]"],
            *["np.any(V > 1)", "np.where(S > 0, S, S)", "S if S > 0 else S", "np.maximum(S, S)"],
        ],
    ),
}
LINES = ["y = V"] * 4 + [
    "y = (V).copy(); y[0] = S",
    "x[x < 0] = S",
    "y = y if (S > 0) is True else V",
]


def random_function(rng):
    def fill(text, depth):
        def part(match):
            leaves, forms = GRAMMAR[match[0]]
            return f"({fill(rng.choice(forms if rng.random() < depth else leaves), depth - 0.5)})"

        return re.sub(r"\b[VS]\b", part, text)

    lines = ["y = x", *rng.choices(LINES, k=rng.randint(0, 2)), "return V, S"]
    source = fill("def f(x):\n    " + "\n    ".join(lines), 0.9)
    scope = {
        "np": np,
        "floats": A([0.5, -1, 2]),
        "ints": A([3, 0, -2]),
        "flags": A([1, 0, 1], bool),
    }
    exec(source, scope)
    return source, scope["f"]


def random_rows(rng, count):
    dtype = rng.choice([float, float, int, int, bool])
    choices = [0, 0, 1, 1, 2, 3, -1, -3] + [0.5, -1.5] * (dtype is float)
    return A([rng.choices(choices, k=3) for _ in range(count)], dtype)


def outcome(f, x):
    try:
        with np.errstate(all="raise"):
            return f(x.copy())
    except (TypeError, ValueError, ArithmeticError, AttributeError, IndexError) as error:
        return error


def compare_with_a_loop(seeds, backend):
    """Return how many results were compared, and how many came from a trace."""
    tally = Counter()
    for seed in seeds:
        source, f = random_function(rng := random.Random(seed))
        fast, mapped = jit(f, backend=backend), vmap(f, backend=backend)
        for _ in range(3):
            rows = random_rows(rng, rng.choice([1, 2, 5]))
            loop = [outcome(f, row) for row in rows]
            for row, expected in zip(rows, loop):
                found = outcome(fast, row)
                if not isinstance(expected, Exception):
                    assert_same(found, expected, (seed, source, row))
                    tally["eager" if "Not compiled" in fast.source else "compiled"] += 1
            if not any(isinstance(result, Exception) for result in loop):
                stacked = tuple(map(np.stack, zip(*loop)))
                assert_same(outcome(mapped, rows), stacked, (seed, source, rows))
    return tally


@on_both
def test_random_numpy_programs_give_the_numbers_dtypes_and_shapes_of_f(backend):
    tally = compare_with_a_loop(range(150), backend)
    assert tally["compiled"] > 500


FIRST_CALLS = """
import sys, threading, concurrent.futures, tinygrad_xor as tx
sys.setswitchinterval(1e-5)
xs, start = [[i / 50, 1.0] for i in range(50)], threading.Barrier(4)
jobs = [
    lambda: tx.MLP(2, [2, 1], seed=0).predict(xs),
    lambda: [tx.jit(lambda x: x * xs[1][0])(1.0) for _ in range(50)],
    lambda: tx.fit(tx.MLP(2, [2, 1], seed=0), xs, [x[0] for x in xs], epochs=5),
    lambda: __import__("numpy"),
]
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda job: (start.wait(), job()), jobs))
"""


def test_a_processs_first_calls_may_come_from_several_threads():
    for _ in range(2):
        subprocess.run([sys.executable, "-W", "ignore", "-c", FIRST_CALLS], cwd=ROOT, check=True)
