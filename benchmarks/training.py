"""How fast is training? A step with Adam, against NumPy by hand, PyTorch and JAX, in float64.

Smaller batches are shuffled anew in each epoch, by each contender in its own quickest way. So only
on whole batches can the harness check that all reach the same loss.
"""

import warnings
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from harness import Row, Run, main, one_run

LR, BETA1, BETA2, EPS = 0.01, 0.9, 0.999, 1e-8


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

    def comparable(self, loss: Any) -> list[float]:
        return [float(loss)] * (self.batch == self.rows)


TUTORIAL = Work([2, 3, 1], "sigmoid", 4, 4)
WORKS = {
    "XOR, 2-4-1": Work([2, 4, 1], "tanh", 4, 4),
    "2-16-16-1, relu, 100 rows": Work([2, 16, 16, 1], "relu", 100, 100),
    "2-16-16-1, tanh, 100 rows": Work([2, 16, 16, 1], "tanh", 100, 100),
    "20-16-1, 100 rows": Work([20, 16, 1], "relu", 100, 100),
    "64-32-1, batches of 32": Work([64, 32, 1], "relu", 1600, 32),
    "64-32-1, 1,600 rows": Work([64, 32, 1], "relu", 1600, 1600),
    "8-40-30-12-1, batches of 32": Work([8, 40, 30, 12, 1], "relu", 1600, 32),
    "8-40-30-12-1, 1,600 rows": Work([8, 40, 30, 12, 1], "relu", 1600, 1600),
    "50-128-128-1, batches of 128": Work([50, 128, 128, 1], "relu", 1280, 128),
}


def ours(work: Work, backend: str = "numba") -> Run:
    from tinygrad_xor import MLP, Adam, fit

    warnings.filterwarnings("ignore", "the model ends no better")  # the targets are noise
    xs, ys, params = work.start()
    model = MLP(work.sizes[0], work.sizes[1:], activation=work.activation)
    start = dict(zip(model.state_dict(), [part.T for part in params]))

    def train(epochs: int) -> list[float]:
        model.load_state_dict(start)
        settings = {"epochs": epochs, "batch_size": work.batch, "seed": 0, "jit": True}
        optimizer = Adam(model.parameters(), LR)
        history = fit(model, xs, ys, optimizer=optimizer, backend=backend, **settings)
        return work.comparable(history.loss[-1])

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


def numpy_by_hand(work: Work) -> Run:
    xs, ys, start = work.start()
    ends = np.cumsum([part.size for part in start])

    def views(flat: Any) -> list[Any]:  # one flat array, so that Adam takes a few calls in all
        return [part.reshape(like.shape) for part, like in zip(np.split(flat, ends), start)]

    def train(epochs: int) -> list[float]:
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
        return work.comparable((error * error).mean())

    return train


def pytorch(work: Work) -> Run:
    import torch

    xs, ys, start = work.start()

    def train(epochs: int) -> list[float]:
        params = [torch.tensor(part, requires_grad=True) for part in start]
        optimizer = torch.optim.Adam(params, LR, fused=True)
        for x, y in batches(work, torch.tensor(xs), torch.tensor(ys), epochs):
            optimizer.zero_grad()
            (loss := work.loss(params, x, y, getattr(torch, work.activation))).backward()
            optimizer.step()
        return work.comparable(loss.item())

    return train


def jax_jit(work: Work, scans: bool = False) -> Run:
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

    def train(epochs: int) -> list[float]:
        state = flat, jnp.zeros_like(flat), jnp.zeros_like(flat), jnp.zeros(())
        if scans:
            losses = whole(state, jax.random.split(jax.random.key(0), epochs))[1]
            return work.comparable(losses[-1, -1])
        for batch in batches(work, *data, epochs):
            state, loss = one(state, batch)
        return work.comparable(loss)

    return train


def tutorial_loop() -> Run:
    """Train 2-3-1 on XOR for 1,000 epochs, as the fifth tutorial does."""
    x, y, start = TUTORIAL.start()

    def train(_: int) -> list[float]:
        w1, b1, w2, b2 = start
        for _ in range(1000):
            a = 1 / (1 + np.exp(-(x @ w1 + b1)))
            p = 1 / (1 + np.exp(-(a @ w2 + b2)))
            cost = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
            d2 = p - y
            d1 = (d2 @ w2.T) * a * (1 - a)
            w1, b1 = w1 - 0.1 * (x.T @ d1), b1 - 0.1 * np.sum(d1, axis=0)
            w2, b2 = w2 - 0.1 * (a.T @ d2), b2 - 0.1 * np.sum(d2, axis=0)
        return [cost]

    return train


def tutorial_by_fit() -> Run:
    from tinygrad_xor import MLP, SGD, fit

    xs, ys, params = TUTORIAL.start()
    xs, ys = xs.tolist(), ys.tolist()

    def train(_: int) -> list[float]:
        model = MLP(2, [3, 1], activation="sigmoid", output="sigmoid")
        model.load_state_dict(dict(zip(model.state_dict(), [part.T for part in params])))
        settings = {"loss": "bce", "epochs": 1000, "reduction": "sum", "backend": "python"}
        return [fit(model, xs, ys, optimizer=SGD(model.parameters(), 0.1), **settings).loss[-1] / 4]

    return train


CONTENDERS = {
    "Ours, Numba": ours,
    "Ours, Python": partial(ours, backend="python"),
    "NumPy by hand": numpy_by_hand,
    "PyTorch": pytorch,
    "JAX, jit": jax_jit,
    "JAX, scan": partial(jax_jit, scans=True),
}
ROWS = {
    name: Row(
        {
            who: partial(contender, work)
            for who, contender in CONTENDERS.items()
            if who != "Ours, Python" or work.rows <= 100  # beyond, it only makes this script slow
        },
        tolerance=1e-7,
        steps=work.rows // work.batch,
    )
    for name, work in WORKS.items()
}
ROWS["The NumPy tutorial's 1,000 epochs, with compiling"] = Row(
    {"Ours, Python": tutorial_by_fit, "NumPy by hand": tutorial_loop}, one_run
)

if __name__ == "__main__":
    main(ROWS)
