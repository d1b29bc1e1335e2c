"""Time a training step, Adam included, against NumPy by hand, PyTorch and JAX, in float64.

python benchmarks/training.py [part of a workload's name]

Each contender runs in its own process, and all must reach the same loss. Smaller batches are
shuffled anew in each epoch, by each contender in its own quickest way.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from itertools import pairwise
from math import isclose
from typing import Any, NamedTuple

import numpy as np
from speed import clock, duration

LR, BETA1, BETA2, EPS = 0.01, 0.9, 0.999, 1e-8

Train = Callable[[int], float]  # from the same start, runs some epochs and returns the last loss


class Work(NamedTuple):
    sizes: list[int]
    activation: str
    rows: int
    batch: int

    def start(self) -> tuple[Any, Any, list[Any]]:
        """Return the rows, their targets, and each layer's weights and biases."""
        rng = np.random.default_rng(0)
        xs, ys = rng.normal(size=(self.rows, self.sizes[0])), rng.normal(size=(self.rows, 1))
        if self.rows == 4:
            xs, ys = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.c_[[0.0, 1, 1, 0]]
        params = []
        for nin, nout in pairwise(self.sizes):
            params += [rng.normal(size=(nin, nout)) / nin**0.5, np.zeros(nout) + 0.1]
        return xs, ys, params

    def loss(self, params: Any, xs: Any, ys: Any, activation: Any) -> Any:
        for i in range(0, len(params), 2):
            xs = (activation(xs) if i else xs) @ params[i] + params[i + 1]
        return ((xs - ys) ** 2).mean()


WORKS = {
    "XOR, 2-4-1": Work([2, 4, 1], "tanh", 4, 4),
    "337 parameters, 100 rows, relu": Work([2, 16, 16, 1], "relu", 100, 100),
    "337 parameters, 100 rows, tanh": Work([2, 16, 16, 1], "tanh", 100, 100),
    "2,113 parameters, batches of 32": Work([64, 32, 1], "relu", 1600, 32),
    "2,113 parameters, 1,600 rows": Work([64, 32, 1], "relu", 1600, 1600),
    "other: 353 parameters, 100 rows, relu": Work([20, 16, 1], "relu", 100, 100),
    "other: 1,991 parameters, batches of 32": Work([8, 40, 30, 12, 1], "relu", 1600, 32),
    "other: 1,991 parameters, 1,600 rows": Work([8, 40, 30, 12, 1], "relu", 1600, 1600),
    "other: 23,041 parameters, batches of 128": Work([50, 128, 128, 1], "relu", 1280, 128),
}


def ours(work: Work, backend: str = "numba") -> Train:
    from tinygrad_xor import MLP, Adam, fit

    xs, ys, params = work.start()
    model = MLP(work.sizes[0], work.sizes[1:], activation=work.activation)
    start = dict(zip(model.state_dict(), [part.T for part in params]))

    def train(epochs: int) -> float:
        model.load_state_dict(start)
        settings = {"epochs": epochs, "batch_size": work.batch, "seed": 0, "jit": True}
        optimizer = Adam(model.parameters(), LR)
        return fit(model, xs, ys, optimizer=optimizer, backend=backend, **settings).loss[-1]

    return train


def batches(work: Work, xs: Any, ys: Any, epochs: int) -> Any:
    rng = np.random.default_rng(0)
    for _ in range(epochs):
        if work.batch < work.rows:
            order = rng.permutation(work.rows)
            xs, ys = xs[order], ys[order]
            for i in range(0, work.rows, work.batch):
                yield xs[i : i + work.batch], ys[i : i + work.batch]
        else:
            yield xs, ys


def numpy_by_hand(work: Work) -> Train:
    xs, ys, start = work.start()
    ends = np.cumsum([part.size for part in start])

    def views(flat: Any) -> list[Any]:  # one flat array, so that Adam takes a few calls in all
        return [part.reshape(like.shape) for part, like in zip(np.split(flat, ends), start)]

    def train(epochs: int) -> float:
        flat = np.concatenate([part.ravel() for part in start])
        gradient, mean, square = np.zeros((3, len(flat)))
        params, grads, is_relu = views(flat), views(gradient), work.activation == "relu"
        for step, (x, y) in enumerate(batches(work, xs, ys, epochs), 1):
            inputs = [x]
            for i in range(0, len(params) - 2, 2):
                z = inputs[-1] @ params[i] + params[i + 1]
                inputs.append(np.maximum(z, 0, out=z) if is_relu else np.tanh(z, out=z))
            error = inputs[-1] @ params[-2] + params[-1] - y
            delta = error * (2 / len(y))
            for i in range(len(params) - 2, -1, -2):
                a = inputs[i // 2]
                np.dot(a.T, delta, out=grads[i])
                delta.sum(0, out=grads[i + 1])
                if i:
                    delta = np.dot(delta, params[i].T) * (a > 0 if is_relu else 1 - a * a)
            mean += (1 - BETA1) * (gradient - mean)
            square += (1 - BETA2) * (gradient * gradient - square)
            flat -= LR / (1 - BETA1**step) * mean / (np.sqrt(square / (1 - BETA2**step)) + EPS)
        return float((error * error).mean())

    return train


def pytorch(work: Work) -> Train:
    import torch

    torch.set_num_threads(1)
    xs, ys, start = work.start()

    def train(epochs: int) -> float:
        params = [torch.tensor(part, requires_grad=True) for part in start]
        optimizer = torch.optim.Adam(params, LR, fused=True)
        for x, y in batches(work, torch.tensor(xs), torch.tensor(ys), epochs):
            optimizer.zero_grad()
            (loss := work.loss(params, x, y, getattr(torch, work.activation))).backward()
            optimizer.step()
        return loss.item()

    return train


def jax_jit(work: Work, scans: bool = False) -> Train:
    import jax
    import jax.numpy as jnp
    from jax.flatten_util import ravel_pytree

    jax.config.update("jax_enable_x64", True)
    xs, ys, start = work.start()
    flat, unravel = ravel_pytree(start)  # one array is much quicker to pass than a dozen

    def step(state: Any, batch: Any) -> Any:
        flat, mean, square, count = state
        loss, gradient = jax.value_and_grad(work.loss)(
            unravel(flat), *batch, getattr(jax.nn, work.activation)
        )
        gradient, count = ravel_pytree(gradient)[0], count + 1
        mean = BETA1 * mean + (1 - BETA1) * gradient
        square = BETA2 * square + (1 - BETA2) * gradient * gradient
        move = mean / (1 - BETA1**count) / (jnp.sqrt(square / (1 - BETA2**count)) + EPS)
        return (flat - LR * move, mean, square, count), loss

    def epoch(state: Any, key: Any) -> Any:
        order = jax.random.permutation(key, work.rows) if work.batch < work.rows else slice(None)
        cut = [jnp.array(a)[order].reshape(-1, work.batch, a.shape[1]) for a in (xs, ys)]
        return jax.lax.scan(step, state, cut)

    one, whole = jax.jit(step), jax.jit(lambda state, keys: jax.lax.scan(epoch, state, keys))
    data = (xs, ys) if work.batch < work.rows else (jnp.array(xs), jnp.array(ys))

    def train(epochs: int) -> float:
        state = flat, jnp.zeros_like(flat), jnp.zeros_like(flat), jnp.zeros(())
        if scans:
            return float(whole(state, jax.random.split(jax.random.key(0), epochs))[1][-1, -1])
        for batch in batches(work, *data, epochs):
            state, loss = one(state, batch)
        return float(loss)

    return train


CONTENDERS: dict[str, tuple[str, Callable[[Work], Train]]] = {
    "Ours, Numba": ("numba", ours),
    "Ours, Python": ("tinygrad_xor", lambda work: ours(work, "python")),
    "NumPy by hand": ("numpy", numpy_by_hand),
    "PyTorch": ("torch", pytorch),
    "JAX, jit": ("jax", jax_jit),
    "JAX, scan": ("jax", lambda work: jax_jit(work, scans=True)),
}
PEERS = ["NumPy by hand", "PyTorch", "JAX, jit"]


def measure(name: str, contender: str) -> tuple[float, float]:
    """Return the time for a step, leaving out what a run does only once, and a loss to compare."""
    work = WORKS[name]
    train = CONTENDERS[contender][1](work)
    loss = CONTENDERS[contender][1](work._replace(rows=work.batch))(3)  # with nothing to shuffle
    train(1)
    once, epochs = min(clock(train, 1) for _ in range(3)), 1
    while train(1 + epochs) and clock(train, 1 + epochs) - once < max(0.2, min(2 * once, 2)):
        epochs *= 3
    best = min(clock(train, 1 + epochs) for _ in range(5 if once < 1 else 3))
    return (best - once) / epochs / (work.rows // work.batch), loss


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    present = [name for name, (module, _) in CONTENDERS.items() if find_spec(module)]
    print(f"| Work | {' | '.join(present)} | Ours against the best peer |")
    print(f"|---|{'--:|' * (len(present) + 1)}")
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for name in [name for name in WORKS if " ".join(sys.argv[1:]) in name]:
            found = {who: pool.submit(measure, name, who).result() for who in present}
            if not all(
                isclose(loss, found[present[0]][1], rel_tol=1e-7) for _, loss in found.values()
            ):
                raise SystemExit(f"the contenders reach different losses for {name}: {found}")
            ratio = min(found[who][0] for who in PEERS if who in found) / found[present[0]][0]
            times = " | ".join(duration(seconds) for seconds, _ in found.values())
            print(f"| {name} | {times} | {ratio:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
