"""How long do users wait? Whole jobs, with their tracing, and where it says so, their imports."""

import os
import random
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from harness import Contender, Row, Run, main, one_run, repeated, whole_process

sys.path.append(str(Path(__file__).parent.parent / "examples"))


def table(rows: int, columns: int) -> tuple[list[list[float]], list[float]]:
    """Make up some rows, and a target for each."""
    rng = random.Random(rows)
    xs = [[rng.gauss(0, 1) for _ in range(columns)] for _ in range(rows)]
    return xs, [x[0] * x[1] + x[-1] + rng.gauss(0, 0.5) for x in xs]


# The digits, on scikit-learn's defaults: 100 relus, and 200 epochs of Adam on batches of 200


def digits(guess: Any) -> Run:
    from sklearn.datasets import load_digits

    xs, ys = load_digits(return_X_y=True)
    return repeated(
        lambda: guess(xs[:1500] / 16, ys[:1500], xs[1500:] / 16),
        lambda guesses: [(guesses == ys[1500:]).mean()],
    )


def our_guesses(xs: Any, ys: Any, new_xs: Any) -> Any:
    from tinygrad_xor import MLP, fit

    model = MLP(64, [100, 10], activation="relu", seed=0)
    fit(model, xs, ys, loss="cross_entropy", lr=1e-3, epochs=200, batch_size=200, seed=0)
    return [scores.index(max(scores)) for scores in model.predict(new_xs)]


def scikit_learns_guesses(xs: Any, ys: Any, new_xs: Any) -> Any:
    import warnings

    from sklearn.neural_network import MLPClassifier

    with warnings.catch_warnings(action="ignore"):  # that 200 epochs were not enough
        peer = MLPClassifier(max_iter=200, n_iter_no_change=200, random_state=0)
        return peer.fit(xs, ys).predict(new_xs)


# Functions of each row of a table


def ours() -> tuple[Any, Any, Any]:
    """Return a library, its NumPy, and what maps a function over rows and compiles it."""
    import numpy

    import tinygrad_xor

    return tinygrad_xor, numpy, tinygrad_xor.vmap


def with_jax() -> tuple[Any, Any, Any]:
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax, jax.numpy, lambda *args: jax.jit(jax.vmap(*args))


def gradients_of_rows(load: Any, formula: Any, rows: int, columns: int) -> Run:
    import numpy

    library, np, mapped = load()
    slopes = mapped(library.grad(partial(formula, np)))
    xs = np.asarray(numpy.random.default_rng(0).uniform(0.5, 2, (rows, columns)))
    return repeated(lambda: numpy.asarray(slopes(xs)), lambda found: found.sum(0))


def wave(np: Any, x: Any) -> Any:
    return np.exp(-x[0] * x[1]) * np.sin(x[2]) + np.log(1 + x[0] ** 2) / (x[1] + x[2])


def valley(np: Any, x: Any) -> Any:
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


def gravity(np: Any, x: Any) -> Any:
    return -x[6] * x[7] / np.sqrt(np.sum((x[:3] - x[3:6]) ** 2))


def regression(load: Any) -> Run:
    """Fit a logistic regression by Newton's method, and find its robust standard errors."""
    import numpy

    library, np, mapped = load()
    xs, ys = map(numpy.array, table(3000, 5))
    data = xs, 1.0 * (ys > 0)

    def surprise(w: Any, x: Any, y: Any) -> Any:
        score = w[0] + w[1:] @ x
        return np.log1p(np.exp(score)) - y * score

    def estimate() -> list[float]:
        slopes = mapped(library.grad(surprise), (None, 0, 0))
        curvatures = mapped(library.hessian(surprise), (None, 0, 0))
        w = numpy.zeros(6)
        for _ in range(8):
            scores = numpy.asarray(slopes(w, *data))
            inverse = numpy.linalg.inv(numpy.asarray(curvatures(w, *data)).sum(0))
            w = w - inverse @ scores.sum(0)
        return [*w, *numpy.diag(inverse @ scores.T @ scores @ inverse) ** 0.5]

    return repeated(estimate)


# Programs as people write them, compiled or not


def hand_written_loop(rows: int, compiles: bool) -> Run:
    from tinygrad_xor import MLP, jit

    xs, ys = table(rows, 2)

    def train() -> list[float]:
        model = MLP(2, [12, 12, 1], seed=0)

        def loss(xs: Any, ys: Any) -> Any:
            return sum((model(x) - y) ** 2 for x, y in zip(xs, ys)) / len(xs)

        measure = jit(loss) if compiles else loss
        for _ in range(200):
            model.zero_grad()
            (total := measure(xs, ys)).backward()
            for p in model.parameters():
                p.data -= 0.02 * p.grad
        return [total.data]

    return repeated(train)


def with_branches(compiles: bool) -> Run:
    from tinygrad_xor import jit, value_and_grad

    def halved(x: Any) -> Any:
        a, b = x
        while a * a > 1:
            a = a / 2 + b / 10
        return a * b if a > b else a * a - b

    points = table(5000, 2)[0]

    def total() -> list[float]:
        both = jit(value_and_grad(halved)) if compiles else value_and_grad(halved)
        return [sum(value + sum(slopes) for value, slopes in map(both, points))]

    return repeated(total)


def new_batches(compiles: bool) -> Run:
    from tinygrad_xor import grad, jit

    def loss(w: Any, xs: Any, ys: Any) -> Any:
        lines = [w[0] * a + w[1] * b + w[2] * c + w[3] for a, b, c in xs]
        return sum((line - y) ** 2 for line, y in zip(lines, ys)) / len(ys)

    xs, ys = table(300 * 16, 3)

    def descend() -> list[float]:
        slopes, w = jit(grad(loss)) if compiles else grad(loss), [0.0] * 4
        for i in range(0, len(xs), 16):
            w = [a - 0.1 * b for a, b in zip(w, slopes(w, xs[i : i + 16], ys[i : i + 16]))]
        return w

    return repeated(descend)


def with_a_huber_loss(compiles: bool) -> Run:
    from tinygrad_xor import MLP

    def huber(prediction: Any, target: float) -> Any:
        error = abs(prediction - target)
        return 0.5 * error * error if error < 1 else error - 0.5

    return fitting(lambda: MLP(2, [8, 1], seed=0), huber, compiles)


def with_an_own_module(compiles: bool) -> Run:
    from tinygrad_xor import MLP, Module

    class Residual(Module):
        def __init__(self) -> None:
            self.inner, self.head = MLP(2, [8, 2], seed=0), MLP(2, [8, 1], seed=1)

        def __call__(self, x: list[float]) -> Any:
            return self.head([a + b for a, b in zip(x, self.inner(x))])

    return fitting(Residual, "mse", compiles)


def fitting(make: Any, loss: Any, compiles: bool) -> Run:
    from tinygrad_xor import fit

    settings = {"loss": loss, "epochs": 50, "jit": compiles, "backend": "python"}
    return repeated(lambda: fit(make(), *table(100, 2), **settings).loss[-1:])


def against_eager(program: Any) -> Row:
    return Row({"Ours": partial(program, True), "Eager": partial(program, False)}, one_run)


# First runs


def gpt(backend: str) -> Run:
    import gpt

    from tinygrad_xor import fit

    words = gpt.find_words()
    letters = gpt.alphabet(words)
    xs, ys = gpt.tokenise(random.Random(0).choices(words, k=1000), letters)
    settings = {"lr": 0.005, "epochs": 1, "batch_size": 1, "seed": 0, "backend": backend}
    return repeated(lambda: fit(gpt.GPT(len(letters)), xs, ys, loss=gpt.word_loss, **settings).loss)


def first_fit(backend: str) -> Run:
    """Fit 193 parameters to 150 rows, as on a machine where Numba has compiled nothing yet."""
    from tinygrad_xor import MLP, fit

    def train() -> list[float]:
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            model = MLP(4, [32, 1], seed=0)
            return fit(model, *table(150, 4), backend=backend).loss[:10]

    return repeated(train)


def against_jax(job: Any, *args: Any) -> dict[str, Contender]:
    return {"Ours": partial(job, ours, *args), "JAX": partial(job, with_jax, *args)}


DIGITS = {
    "Ours": partial(digits, our_guesses),
    "scikit-learn": partial(digits, scikit_learns_guesses),
}
ROWS = {
    "Digits, a second run": Row(DIGITS, one_run, tolerance=0.03),  # each draws its own weights
    "Digits, whole process": Row(DIGITS, whole_process, tolerance=0.03),
    "vmap: gradients of a wave, 10,000 rows of 3": Row(
        against_jax(gradients_of_rows, wave, 10_000, 3)
    ),
    "vmap: gradients of Rosenbrock, 10,000 rows of 2": Row(
        against_jax(gradients_of_rows, valley, 10_000, 2)
    ),
    "vmap: gradients of gravity, 100,000 rows of 8": Row(
        against_jax(gradients_of_rows, gravity, 100_000, 8)
    ),
    "vmap: a regression on 3,000 rows, whole process": Row(against_jax(regression), whole_process),
    "jit: 200 hand-written steps on 2-12-12-1, 4 rows": against_eager(
        partial(hand_written_loop, 4)
    ),
    "jit: the same on 20 rows": against_eager(partial(hand_written_loop, 20)),
    "jit: a while and an if, 5,000 calls": against_eager(with_branches),
    "jit: 300 new batches of 16": against_eager(new_batches),
    "fit: a Huber loss, 50 epochs": against_eager(with_a_huber_loss),
    "fit: a module of one's own, 50 epochs": against_eager(with_an_own_module),
    "examples/gpt.py, whole process": Row(
        {"Ours": partial(gpt, "auto"), "Ours, Python": partial(gpt, "python")}, whole_process, 1e-4
    ),
    "First use of Numba on a machine, whole process": Row(
        {"Ours": partial(first_fit, "numba"), "Ours, Python": partial(first_fit, "python")},
        whole_process,
    ),
}

if __name__ == "__main__":
    main(ROWS)
