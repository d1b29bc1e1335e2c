"""Time programs as people write them: eagerly against a peer, and compiled against eager.

python benchmarks/programs.py [part of a program's name]

Each side runs in its own process, with the garbage collector on, and both must give one result.
"""

import multiprocessing
import random
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import isclose
from typing import Any

import transformer
from speed import clock, duration
from workloads import Network

import tinygrad_xor as tx

Run = Callable[[int], float]  # does the work n times, from the same start, and returns a loss


def in_bare_arithmetic(is_ours: bool) -> Run:
    run = transformer.trainer(tx.Value if is_ours else transformer.Lean)
    return lambda n: run(n)[0]


def descent(model: Any, loss: Callable[[], Any]) -> Run:
    """The loop of the micrograd lecture."""
    start = [p.data for p in model.parameters()]

    def run(n: int) -> float:
        for p, number in zip(model.parameters(), start):
            p.data = number
        for _ in range(n):
            total = loss()
            model.zero_grad()
            total.backward()
            for p in model.parameters():
                p.data -= 0.02 * p.grad
        return total.data

    return run


def squared_error(model: Any, xs: Any, ys: Any) -> Any:
    return sum((model(x) - y) ** 2 for x, y in zip(xs, ys)) / len(xs)


def xor_loop(is_ours: bool) -> Run:
    from micrograd.nn import MLP

    random.seed(1)
    model = tx.MLP(2, [4, 1], activation="relu", init="uniform") if is_ours else MLP(2, [4, 1])
    xs, ys = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    return descent(model, lambda: squared_error(model, xs, ys))


def hand_written_loop(is_compiled: bool, backend: str = "python") -> Run:
    work, model = Network([2, 16, 16, 1]), tx.MLP(2, [16, 16, 1], activation="relu", seed=0)
    loss = partial(squared_error, model)
    loss = tx.jit(loss, backend=backend) if is_compiled else loss
    return descent(model, lambda: loss(work.xs, work.ys))


def huber(prediction: Any, target: float) -> Any:
    error = abs(prediction - target)
    return 0.5 * error * error if error < 1 else error - 0.5


class Residual(tx.Module):
    def __init__(self) -> None:
        self.inner, self.head = tx.MLP(2, [8, 2], seed=0), tx.MLP(2, [8, 1], seed=1)

    def __call__(self, x: list[float]) -> Any:
        return self.head([a + b for a, b in zip(x, self.inner(x))])


def fitting(make: Callable[[], Any], loss: Any, is_compiled: bool) -> Run:
    work = Network([2, 1])
    settings = {"loss": loss, "jit": is_compiled, "backend": "python"}
    return lambda n: tx.fit(make(), work.xs, work.ys, epochs=n, **settings).loss[-1]


def line_through(loss: Any, batches: list[Any], is_compiled: bool) -> Run:
    def mean_loss(w: list[Any], xs: list[list[float]], ys: list[float]) -> Any:
        lines = [w[0] * a + w[1] * b + w[2] * c + w[3] for a, b, c in xs]
        return sum(map(loss, lines, ys)) / len(ys)

    both = tx.value_and_grad(mean_loss)
    both = tx.jit(both, backend="python") if is_compiled else both

    def run(n: int) -> float:
        w = [0.0] * 4
        for i in range(n):
            value, slopes = both(w, *batches[i % len(batches)])
            w = [weight - 0.3 * slope for weight, slope in zip(w, slopes)]
        return value

    return run


def stream(is_compiled: bool) -> Run:
    work = Network([3, 1], points=32_000)
    batches = [(work.xs[i : i + 32], work.ys[i : i + 32]) for i in range(0, work.points, 32)]
    return line_through(lambda p, y: (p - y) ** 2, batches, is_compiled)


def huber_by_hand(is_compiled: bool) -> Run:
    work = Network([3, 1])
    return line_through(huber, [(work.xs, work.ys)], is_compiled)


# name: (what it is measured against, a function that makes either side)
PROGRAMS: dict[str, tuple[str, Callable[[bool], Run]]] = {
    "eager: a transformer in bare + and *": ("the lean engine", in_bare_arithmetic),
    "eager: the XOR loop, 2-4-1": ("micrograd", xor_loop),
    "fit: a Huber loss with if, 2-8-1": (
        "eager",
        partial(fitting, lambda: tx.MLP(2, [8, 1], seed=0), huber),
    ),
    "fit: a module of one's own": ("eager", partial(fitting, Residual, "mse")),
    "jit: a Huber line with if, 100 rows": ("eager", huber_by_hand),
    "jit: a stream of new batches of 32": ("eager", stream),
    "jit: a hand-written loop, 2-16-16-1": ("eager", hand_written_loop),
    "jit: the same on Numba": ("eager", partial(hand_written_loop, backend="numba")),
}


def measure(name: str, is_ours: bool) -> tuple[float, float]:
    """Return the time for one more repeat, once all is compiled, and a result to compare."""
    sys.setrecursionlimit(100_000)
    run = PROGRAMS[name][1](is_ours)
    result, repeats = run(3), 4
    while run(repeats) and clock(run, repeats) < 0.4:
        repeats *= 2
    long = min(clock(run, 2 * repeats) for _ in range(3))
    if not name.startswith("fit"):
        return long / (2 * repeats), result
    return (
        long - min(clock(run, repeats) for _ in range(3))
    ) / repeats, result  # fit compiles anew


def main() -> None:
    print("| Program | Time | Against | Its time | Ratio |\n|---|--:|---|--:|--:|")
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for name in [name for name in PROGRAMS if " ".join(sys.argv[1:]) in name]:
            (ours, result), (theirs, expected) = (
                pool.submit(measure, name, is_ours).result() for is_ours in (True, False)
            )
            if not isclose(result, expected, rel_tol=1e-9):
                raise SystemExit(f"the two sides of {name} give {result} and {expected}")
            cells = name, duration(ours), PROGRAMS[name][0], duration(theirs)
            print(f"| {' | '.join(cells)} | {theirs / ours:.3g}x |", flush=True)


if __name__ == "__main__":
    main()
