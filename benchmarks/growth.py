"""Does time grow faster than the job? Each feature, on a usual input and on ten times that."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import micrograd.engine
import numpy as np
from formulas import point
from harness import clock, duration
from matplotlib.figure import Figure

import tinygrad_xor as tx
from tinygrad_xor import MLP, Value, micro
from tinygrad_xor.testing import assert_gradient, check_gradient, check_model

FOLDER = tempfile.TemporaryDirectory()
FILE = Path(FOLDER.name, "model.json")


def chain(n: int, x: Any = None) -> Value:
    y = x = Value(1.0) if x is None else x
    for _ in range(n):
        y = y + x
    return y


def wavy(x: Any) -> Any:
    return sum(tx.sin(x[i] * x[i - 1]) for i in range(len(x)))


def data(n: int) -> tuple[list[list[float]], list[bool]]:
    xs = [[a, b] for a, b in zip(point(n), point(n + 1))]
    return xs, [a * b > 0 for a, b in xs]


def net(hidden: int = 16) -> MLP:
    return MLP(2, [hidden, 1], seed=0)


def saved(hidden: int) -> Path:
    net(hidden).save(FILE)
    return FILE


def axes() -> Any:
    return Figure().add_subplot()


def watching(n: int) -> Callable[[], Any]:
    table = point(n)
    fast = tx.jit(lambda x: x * table[0])
    fast(1.0)
    return call(fast, 1.0)


def embedding(n: int) -> Callable[[], Any]:
    class Sum(tx.Module):
        def __init__(self) -> None:
            self.table = tx.Embedding(n, 8, seed=0)

        def __call__(self, tokens: list[int]) -> Any:
            return tx.dot(*map(self.table, tokens))

    rows = [[i % n, 7 * i % n] for i in range(100)]
    return call(tx.fit, Sum(), rows, point(100), epochs=20, backend="python")


def hidden_plot(model: MLP) -> None:
    tx.plot_hidden(model, *data(4))
    plt.close("all")


def call(f: Callable[..., Any], *args: Any, **kwargs: Any) -> Callable[[], Any]:
    return lambda: f(*args, **kwargs)


# name: (the usual n, a function that prepares the input and returns what to time)
FEATURES: dict[str, tuple[int, Callable[[int], Callable[[], Any]]]] = {
    "forward, backward and freeing, n operations": (100_000, lambda n: lambda: chain(n).backward()),
    "grad, n variables": (1000, lambda n: call(tx.grad(wavy), point(n))),
    "jvp, n variables": (1000, lambda n: call(tx.jvp, wavy, point(n), point(n))),
    "jacobian, n by n": (
        30,
        lambda n: call(tx.jacobian(lambda x: [v * x[0] for v in x]), point(n)),
    ),
    "hessian, n by n": (30, lambda n: call(tx.hessian(wavy), point(n))),
    "softmax, n scores": (100, lambda n: call(tx.grad(lambda x: tx.softmax(x)[0]), point(n))),
    "jit, compiling n operations": (
        10_000,
        lambda n: lambda: tx.jit(tx.grad(lambda x: chain(n, x)))(1),
    ),
    "grad, an array of n": (1000, lambda n: call(tx.grad(np.var), np.array(point(n)))),
    "jit, a call that watches a list of n": (1000, watching),
    "fit, Numba, n rows, 20 epochs": (
        10_000,
        lambda n: call(tx.fit, net(), *data(n), epochs=20, backend="numba"),
    ),
    "fit, an Embedding of n, 100 rows": (100, embedding),
    "MLP, n hidden": (100, lambda n: call(net, n)),
    "fit, n rows, 20 epochs": (100, lambda n: call(tx.fit, net(), *data(n), epochs=20)),
    "fit, n hidden, 20 epochs": (16, lambda n: call(tx.fit, net(n), *data(100), epochs=20)),
    "fit, eager, n rows": (100, lambda n: call(tx.fit, net(), *data(n), epochs=1, jit=False)),
    "fit, recorded, n epochs": (
        500,
        lambda n: call(tx.fit, net(4), *data(4), epochs=n, record=True),
    ),
    "predict, n rows": (1000, lambda n: call(net().predict, data(n)[0])),
    "Perceptron.fit, n rows": (100, lambda n: call(tx.Perceptron(2).fit, *data(n), max_epochs=20)),
    "load_state_dict, n hidden": (100, lambda n: call(net(n).load_state_dict, net(n).state_dict())),
    "save, n hidden": (100, lambda n: call(net(n).save, FILE)),
    "load, n hidden": (100, lambda n: call(MLP.load, saved(n))),
    "draw_dot to SVG, n nodes": (
        10_000,
        lambda n: lambda y=chain(n): tx.draw_dot(y).rendered("svg"),
    ),
    "draw_network to SVG, n hidden": (
        16,
        lambda n: lambda m=net(n): tx.draw_network(m).rendered("svg"),
    ),
    "explain, n nodes": (10_000, lambda n: call(tx.explain, chain(n, x := Value(1)), x)),
    "walkthrough, n nodes": (10_000, lambda n: call(tx.walkthrough, chain(n))),
    "plot_loss, n epochs": (
        500,
        lambda n: call(tx.plot_loss, tx.fit(net(), *data(4), epochs=n), axes()),
    ),
    "plot_boundary, n rows": (100, lambda n: call(tx.plot_boundary, net(), *data(n), axes())),
    "plot_hidden, n hidden": (4, lambda n: call(hidden_plot, net(n))),
    "check_gradient, n variables": (
        100,
        lambda n: call(check_gradient, wavy, point(n)),
    ),
    "assert_gradient, n variables": (
        1,
        lambda n: call(assert_gradient, wavy, [(-3, 3)] * n),
    ),
    "check_model, n rows": (10, lambda n: call(check_model, net(4), *data(n))),
    "check_model, n hidden": (25, lambda n: call(check_model, net(n), *data(10))),
}

print("| Feature | n | Time at n | Time at 10 n | Ratio |\n|---|--:|--:|--:|--:|")
for name, (usual, prepare) in FEATURES.items():
    if " ".join(sys.argv[1:]) not in name:
        continue
    small, large = [min(clock(prepare(n)) for _ in range(3)) for n in (usual, 10 * usual)]
    print(f"| {name} | {usual:,} | {duration(small)} | {duration(large)} | {large / small:.1f} |")

print()
for engine in Value, micro.Value, micrograd.engine.Value:
    tracemalloc.start()
    graph = chain(10_000, engine(1.0))
    size = tracemalloc.get_traced_memory()[0] / 10_000
    tracemalloc.stop()
    print(f"A node of {engine.__module__} takes {size:.0f} bytes")
TIMED_IMPORT = "import time; t = time.time(); import tinygrad_xor; print(time.time() - t)"
# With bytecode, as after an install
cached = os.environ | {"PYTHONPYCACHEPREFIX": FOLDER.name, "PYTHONDONTWRITEBYTECODE": ""}
runs = [subprocess.check_output([sys.executable, "-c", TIMED_IMPORT], env=cached) for _ in range(9)]
print(f"import tinygrad_xor: {duration(min(map(float, runs)))}")
