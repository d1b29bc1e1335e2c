"""Layers with hand-written backward passes, and bugs to plant in them.

Each maker takes a NumPy generator, and returns f, x and `vjp(x, upstream)`.
`benchmarks/checkers.py` scores other checkers on them too.
"""

import numpy as np


def affine(rng):
    def f(p):
        return p["x"] @ p["w"] + p["b"]

    def vjp(p, up):
        return {"x": up @ p["w"].T, "w": p["x"].T @ up, "b": up.sum(0)}

    return f, normal(rng, x=(6, 10), w=(10, 7), b=7), vjp


def batch_norm(rng):
    """It follows an affine layer, whose bias then has the slope 0."""

    def normalise(p):
        h = p["x"] @ p["w"] + p["b"]
        spread = np.sqrt(h.var(0) + 1e-5)
        return (h - h.mean(0)) / spread, spread

    def f(p):
        return p["gain"] * normalise(p)[0] + p["shift"]

    def vjp(p, up):
        unit, spread = normalise(p)
        g = up * p["gain"]
        dh = (g - g.mean(0) - unit * (g * unit).mean(0)) / spread
        own = {"gain": (up * unit).sum(0), "shift": up.sum(0)}
        return {"x": dh @ p["w"].T, "w": p["x"].T @ dh, "b": dh.sum(0)} | own

    return f, normal(rng, x=(8, 5), w=(5, 6), b=6, gain=6, shift=6), vjp


def cross_entropy(scores, labels):
    """Return the mean loss, and its gradient in the scores."""
    shifted = scores - scores.max(1, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    chosen = np.eye(scores.shape[1], dtype=scores.dtype)[labels]
    return -(logs * chosen).sum() / len(labels), (np.exp(logs) - chosen) / len(labels)


def softmax_loss(rng):
    """The scores are large, so most probabilities are saturated."""
    labels = rng.integers(10, size=12)
    return (
        lambda p: cross_entropy(p["scores"], labels)[0],
        {"scores": 5 * rng.normal(size=(12, 10))},
        lambda p, up: {"scores": up * cross_entropy(p["scores"], labels)[1]},
    )


def convolution(rng):
    def windows(x):
        return np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(2, 3))

    def f(p):
        return np.einsum("ncijkl,fckl->nfij", windows(p["x"]), p["w"]) + p["b"][:, None, None]

    def vjp(p, up):
        dx = np.zeros_like(p["x"])
        for i, j in np.ndindex(3, 3):
            dx[:, :, i : i + 3, j : j + 3] += np.einsum("nfij,fc->ncij", up, p["w"][:, :, i, j])
        dw = np.einsum("ncijkl,nfij->fckl", windows(p["x"]), up)
        return {"x": dx, "w": dw, "b": up.sum((0, 2, 3))}

    return f, normal(rng, x=(2, 2, 5, 5), w=(3, 2, 3, 3), b=3), vjp


def recurrent_step(rng):
    def f(p):
        return np.tanh(p["x"] @ p["wx"] + p["h"] @ p["wh"] + p["b"])

    def vjp(p, up):
        g = up * (1 - f(p) ** 2)
        weights = {"wx": p["x"].T @ g, "wh": p["h"].T @ g, "b": g.sum(0)}
        return {"x": g @ p["wx"].T, "h": g @ p["wh"].T} | weights

    return f, normal(rng, x=(4, 5), h=(4, 6), wx=(5, 6), wh=(6, 6), b=6), vjp


def two_layer_net(rng, penalty=0.05, forgotten=0.0):
    """50 relu units and a regulariser: 803 weights."""
    rows, labels = rng.normal(size=(10, 12)), rng.integers(3, size=10)

    def run(p):
        x = rows.astype(p["w1"].dtype)
        hidden = np.maximum(x @ p["w1"] + p["b1"], 0)
        return x, hidden, *cross_entropy(hidden @ p["w2"] + p["b2"], labels)

    def f(p):
        return run(p)[2] + penalty * ((p["w1"] ** 2).sum() + (p["w2"] ** 2).sum())

    def vjp(p, up):
        x, hidden, _, g = run(p)
        dh, decay = g @ p["w2"].T * (hidden > 0), 2 * (penalty - forgotten)
        first = {"w1": x.T @ dh + decay * p["w1"], "b1": dh.sum(0)}
        second = {"w2": hidden.T @ g + decay * p["w2"], "b2": g.sum(0)}
        return {name: up * slopes for name, slopes in (first | second).items()}

    start = normal(rng, w1=(12, 50), b1=50, w2=(50, 3), b2=3)
    return f, {name: 0.2 * array for name, array in start.items()}, vjp


def gated(rng):
    """x * sigmoid(x @ w): the backward pass of the PyTorch and JAX cases."""

    def f(p):
        return p["x"] / (1 + np.exp(-p["x"] @ p["w"]))

    def vjp(p, up):
        gate = 1 / (1 + np.exp(-p["x"] @ p["w"]))
        g = up * p["x"] * gate * (1 - gate)
        return {"x": up * gate + g @ p["w"].T, "w": p["x"].T @ g}

    return f, normal(rng, x=(5, 6), w=(6, 6)), vjp


LAYERS = [affine, batch_norm, softmax_loss, convolution, recurrent_step, two_layer_net]


def normal(rng, **shapes):
    return {name: rng.normal(size=shape) for name, shape in shapes.items()}


def planted(vjp, name, index, factor):
    """Return a backward pass in which one entry, or all for the index `...`, is off by a factor."""

    def wrong(p, up):
        slopes = vjp(p, up)
        slopes[name][index] *= factor
        return slopes

    return wrong


def bugs(rng, f, x, vjp):
    """Yield an array's name, an index and a factor: 0.1% in each array, and 5% in one entry."""
    slopes = vjp(x, rng.normal(size=np.shape(f(x))))
    largest = max(abs(array).max() for array in slopes.values())
    for name, array in slopes.items():
        if abs(array).max() > 1e-4 * largest:  # a factor does nothing to a true 0
            yield name, ..., 1.001
            choices = np.argwhere(abs(array) > 1e-4 * abs(array).max())
            yield name, tuple(rng.choice(choices).tolist()), 1.05


def as_torch(f, x, vjp):
    """Wrap a layer in a `torch.autograd.Function`, of a tuple of tensors."""
    import torch

    def named(tensors):
        return dict(zip(x, [tensor.detach().numpy() for tensor in tensors]))

    class Layer(torch.autograd.Function):
        @staticmethod
        def forward(context, *tensors):
            context.save_for_backward(*tensors)
            return torch.as_tensor(f(named(tensors)))

        @staticmethod
        def backward(context, up):
            slopes = vjp(named(context.saved_tensors), up.numpy())
            return tuple(torch.as_tensor(slopes[name]) for name in x)

    return Layer.apply, tuple(torch.tensor(array, requires_grad=True) for array in x.values())


def as_jax(f, x, vjp):
    """Wrap a layer in a `jax.custom_vjp`, of a dict of arrays."""
    import jax

    def through_numpy(function, *arguments):
        return jax.tree.map(jax.numpy.asarray, function(*jax.tree.map(np.asarray, arguments)))

    layer = jax.custom_vjp(lambda p: through_numpy(f, p))
    layer.defvjp(lambda p: (layer(p), p), lambda p, up: (through_numpy(vjp, p, up),))
    return layer, jax.tree.map(jax.numpy.asarray, x)
