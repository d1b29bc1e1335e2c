"""Over random programs: a transform never changes a function, and `jit(f)(x)` is `f(x)`.

The programs branch, loop, compare, index, use arrays, and read state that changes between calls.
"""

import random
import re
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from support import WAYS_TO_RUN

import tinygrad_xor as tx
from tinygrad_xor import Value, jit, value_and_grad

pytestmark = pytest.mark.filterwarnings("ignore:jit runs")  # as a few of the programs must

SOURCES = ["x[0]", "x[1]", "x[2]", "a", "a", "b", "b", "2", "0.5", "0"]
SOURCES += ["k", "box.k", "table[i]", "tx.lookup(table, i)", "array[1]", "data[0]", "helper()"]
FORMS = ["@ + @", "@ * @", "@ - @", "@ / @", "-@", "abs(@)", "@ % 1.5", "max(@, @)", "@ ** 2"]
FORMS += ["tx.tanh(@)", "tx.log(@)", "tx.relu(@)", "tx.clip(@, -1, 1)", "tx.where(?, @, @)"]
FORMS += ["@ if ? else @", "tx.softmax([@, @])[0]", "np.sum(array * @)", "tx.dot(x, [@, @, 1])"]
TESTS = ["@ > @", "@ <= @", "x[0] == x[1]", "x[2] != 0", "i == 1", "flag"]
LINES = [
    "a = @",
    "b = @",
    "if ?:\n        a = @\n    else:\n        b = @",
    "for _ in range(i):\n        a = a / 2 + @",
    "while 1 < abs(b) < 100:\n        b = b / 2",
    "v = np.array([@, @, x[0]])\n    v += array\n    a = np.sum(v[v > 0]) + np.var(v)",
    "x[1] = @",
    "a = tx.sin((a - b) * (a - b)) + @ * tx.cos((a - b) * (a - b))",
]


def random_program(rng, with_weight):
    sources = SOURCES + ["w", "w"] * with_weight

    def fill(text, depth):
        def part(match):
            choices = TESTS if match[0] == "?" else FORMS if rng.random() < depth else sources
            return f"({fill(rng.choice(choices), depth - 0.35)})"

        return re.sub(r"[@?]", part, text)

    lines = ["a, b = x[0], x[1]", *rng.choices(LINES, k=rng.randint(1, 4)), "return a + b + @"]
    source = "def helper():\n    return k * 2\ndef f(x, data, i):\n    " + "\n    ".join(lines)
    scope = {"__name__": "program", "tx": tx, "np": np, "k": 1.0, "flag": True, "w": Value(0.5)}
    scope |= {"box": SimpleNamespace(k=1.0), "table": [1.0, 2.0, 3.0], "array": np.ones(3)}
    exec(source := fill(source, 0.7), scope)
    return source, scope


def number(rng):
    return rng.choice([0.0, 1.0, 1.0, rng.uniform(-2, 2), rng.uniform(-2, 2), rng.uniform(0, 3)])


def calls(rng, scope):
    """Yield arguments, and now and then change something that the program captures."""
    hold = rng.choice([list, np.array])
    for _ in range(12):
        changes = [
            lambda: scope.update(k=number(rng)),
            lambda: scope.update(flag=not scope["flag"]),
            lambda: setattr(scope["box"], "k", number(rng)),
            lambda: setattr(scope["w"], "data", number(rng)),
            lambda: scope["table"].__setitem__(rng.randrange(3), number(rng)),
            lambda: scope["array"].__setitem__(1, number(rng)),
        ]
        if rng.random() < 0.4:
            rng.choice(changes)()
        yield hold([number(rng) for _ in range(3)]), [number(rng)], rng.randrange(3)


def outcome(f, x, *rest):
    try:
        with np.errstate(all="raise"):
            return f(x.copy(), *rest)
    except (ValueError, ArithmeticError, TypeError) as error:
        return error


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_a_transform_gives_the_value_of_the_plain_function():
    compared = 0
    for seed in range(150):
        source, scope = random_program(rng := random.Random(seed), with_weight=False)
        for arguments in calls(rng, scope):
            plain, found = (
                outcome(f, *arguments) for f in (scope["f"], value_and_grad(scope["f"]))
            )
            if not isinstance(plain, Exception) and not isinstance(found, Exception):
                assert found[0] == close(plain), (source, arguments)
                compared += 1
            else:  # only a missing slope may stop the transform alone
                assert isinstance(found, Exception), (source, arguments)
                assert isinstance(plain, Exception) or "slope" in str(found), (source, arguments)
    assert compared > 1000


@pytest.mark.parametrize("backend", ["python", "numba"])
def test_compiled_gradients_are_the_eager_ones_or_raise_the_eager_error(backend):
    tally = Counter()
    for seed in range(150):
        source, scope = random_program(rng := random.Random(seed), with_weight=True)
        eager = value_and_grad(scope["f"], detach=True)
        fast = jit(eager, backend=backend)
        for arguments in calls(rng, scope):
            expected, found = outcome(eager, *arguments), outcome(fast, *arguments)
            if isinstance(expected, Exception):
                assert repr(found) == repr(expected), (source, arguments)
                tally["error"] += 1
            else:
                assert [found[0], *found[1]] == close([expected[0], *expected[1]]), (
                    source,
                    arguments,
                )
                tally["eager" if "Not compiled" in fast.source else "compiled"] += 1
    assert tally["compiled"] > 1000 > 10 * tally["eager"] and tally["error"] > 100


@pytest.mark.parametrize("backend", ["python", "numba"])
def test_a_compiled_result_has_the_eager_gradient_in_a_captured_weight(backend):
    def with_slope(f, w):
        def run(*arguments):
            w.grad, y = 0, f(*arguments)
            if isinstance(y, Value):
                y.backward()
            return (
                isinstance(y, Value),
                y.data if isinstance(y, Value) else y,
                w.grad,
            )

        return run

    connected = 0
    for seed in range(1000, 1100):
        source, scope = random_program(rng := random.Random(seed), with_weight=True)
        eager, fast = (
            with_slope(f, scope["w"]) for f in (scope["f"], jit(scope["f"], backend=backend))
        )
        for arguments in calls(rng, scope):
            expected, found = outcome(eager, *arguments), outcome(fast, *arguments)
            if isinstance(expected, Exception):
                assert isinstance(found, Exception), (source, arguments)
            else:
                assert found == close(expected), (source, arguments)
                connected += expected[0]
    assert connected > 200


class Program(tx.Module):
    """A random program as a model. Its rows take many paths, and some of them fail."""

    def __init__(self, scope):
        self.f, self.w, self.scales = scope["f"], scope["w"], [Value(1), Value(0.5), Value(-1)]
        self.w.data = 0.5

    def __call__(self, x):
        return self.w + self.f([v * scale for v, scale in zip(x, self.scales)], [x[0]], 1)


def test_fit_trains_any_program_alike_on_every_back_end():
    def run(scope, rows, **settings):
        model = Program(scope)
        optimizer = tx.SGD(model.parameters(), 1e-3)
        history = tx.fit(model, rows, [0] * 9, optimizer=optimizer, epochs=2, **settings)
        return history.loss + [p.data for p in model.parameters()]

    trained = 0
    for seed in range(2000, 2060):
        source, scope = random_program(rng := random.Random(seed), with_weight=True)
        rows = [[rng.uniform(-2, 2) for _ in range(3)] for _ in range(9)]
        expected, *others = (
            outcome(lambda x, settings: run(scope, x, **settings), rows, settings)  # noqa: B023
            for settings in WAYS_TO_RUN
        )
        for found in others:
            if isinstance(expected, Exception):
                assert type(found) is type(expected), source
            else:
                assert found == close(expected), source
                trained += 1
    assert trained > 60
