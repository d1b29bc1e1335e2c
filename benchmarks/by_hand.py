"""Gradients derived by hand: in straight-line Python, the limit of the language, and in NumPy.

The Python makes the checks that compiled code makes: inputs are floats, and no inf or nan arose.
Where it would be too long to type, a template repeats the typed lines.
"""

from collections.abc import Callable
from itertools import pairwise
from math import cosh, exp, isfinite
from typing import Any

import workloads
from workloads import XOR, Network

Result = tuple[float, Any]
CHECK = "if not isfinite(value + sum(g)): raise OverflowError"


def require_floats(x: list[float]) -> None:
    for number in x:
        if type(number) is not float:
            raise TypeError


def beale(x: list[float]) -> Result:
    require_floats(x)
    a, b = x
    b2 = b * b
    b3 = b2 * b
    p, q, r = 1.5 - a + a * b, 2.25 - a + a * b2, 2.625 - a + a * b3
    value = p * p + q * q + r * r
    da = 2.0 * (p * (b - 1.0) + q * (b2 - 1.0) + r * (b3 - 1.0))
    db = 2.0 * a * (p + 2.0 * q * b + 3.0 * r * b2)
    if not isfinite(value + da + db):
        raise OverflowError
    return value, [da, db]


def define(lines: list[str]) -> Callable[..., Result]:
    scope = {"isfinite": isfinite, "require_floats": require_floats, "exp": exp, "cosh": cosh}
    exec("\n    ".join(lines), scope)
    return scope["run"]


def rosenbrock() -> Callable[..., Result]:
    lines = ["def run(x):", "require_floats(x)", ", ".join(f"x{i}" for i in range(1000)) + " = x"]
    lines.append("value = carry = 0.0")
    for i in range(999):
        lines += [
            f"p = x{i + 1} - x{i} * x{i}; q = 1.0 - x{i}; value += 100.0 * p * p + q * q",
            f"g{i} = carry - 400.0 * p * x{i} - 2.0 * q; carry = 200.0 * p",
        ]
    lines.append(f"g = [{', '.join(f'g{i}' for i in range(999))}, carry]")
    return define([*lines, CHECK, "return value, g"])


def xor_error() -> Callable[..., Result]:
    lines = ["def run(w):", "require_floats(w)", ", ".join(f"w{i}" for i in range(13)) + " = w"]
    lines.append(" = ".join(f"g{i}" for i in range(13)) + " = value = 0.0")
    for a, b, y in XOR:
        ones = [k for k, x in enumerate([a, b, 1]) if x]  # nobody would multiply by 0 or 1
        for i in 0, 3, 6:
            lines.append(f"z{i} = " + " + ".join(f"w{i + k}" for k in ones))
            lines.append(f"h{i} = 1.0 / (1.0 + exp(-z{i})) if z{i} > -700.0 else exp(z{i})")
        # The slopes keep their tails, as ours do, so they are not h * (1 - h).
        slope = "(0.5 / (1.0 + cosh({0})) if abs({0}) < 700.0 else exp(-abs({0})))".format
        lines += [
            "z = w9 * h0 + w10 * h3 + w11 * h6 + w12",
            f"e = (1.0 / (1.0 + exp(-z)) if z > -700.0 else exp(z)) - {y}",
            "if not isfinite(z0 + z3 + z6 + z): raise OverflowError",
            f"value += e * e; d = 2.0 * e * {slope('z')}; g12 += d",
        ]
        for i, out in (0, 9), (3, 10), (6, 11):
            lines.append(f"g{out} += d * h{i}; k = d * w{out} * {slope(f'z{i}')}")
            lines.append("; ".join(f"g{i + k} += k" for k in ones))
    lines.append(f"g = [{', '.join(f'g{i}' for i in range(13))}]")
    return define([*lines, CHECK, "return value, g"])


def network(work: Network) -> Callable[..., Result]:
    last = len(work.sizes) - 2
    layers = list(enumerate(pairwise(work.sizes)))
    names = [
        f"{k}_{j}_{i}" for k, (nin, nout) in layers for j in range(nout) for i in range(nin + 1)
    ]
    body, sums = [], []
    for k, (nin, nout) in layers:
        for j in range(nout):
            terms = " + ".join(f"w{k}_{j}_{i} * a{k}_{i}" for i in range(nin))
            body.append(f"z{k}_{j} = w{k}_{j}_{nin} + {terms}")
            if k < last:
                body.append(f"a{k + 1}_{j} = z{k}_{j} if z{k}_{j} > 0.0 else 0.0")
                sums.append(f"z{k}_{j}")
    body.append(f"if not isfinite({' + '.join(sums)}): raise OverflowError")
    body.append(f"e = z{last}_0 - y; value += e * e; d{last}_0 = 2.0 * e")
    for k, (nin, nout) in reversed(layers):
        for j in range(nout):
            body += [f"g{k}_{j}_{i} += d{k}_{j} * a{k}_{i}" for i in range(nin)]
            body.append(f"g{k}_{j}_{nin} += d{k}_{j}")
        for i in range(nin if k else 0):
            terms = " + ".join(f"d{k}_{j} * w{k}_{j}_{i}" for j in range(nout))
            body.append(f"d{k - 1}_{i} = ({terms}) * (1.0 if z{k - 1}_{i} > 0.0 else 0.0)")
    run = define(
        [
            "def run(w, rows):",
            ", ".join(f"w{name}" for name in names) + " = w",
            " = ".join(f"g{name}" for name in names) + " = value = 0.0",
            f"for {', '.join(f'a0_{i}' for i in range(work.sizes[0]))}, y in rows:",
            *[f"    {line}" for line in body],
            f"g = [g / len(rows) for g in ({', '.join(f'g{name}' for name in names)})]",
            CHECK,
            "return value / len(rows), g",
        ]
    )
    rows = [(*x, y) for x, y in zip(work.xs, work.ys, strict=True)]
    return lambda w: run(w, rows)


def in_python(work: Any) -> Callable[..., Result] | None:
    if isinstance(work, Network):
        return network(work)
    makers = {
        workloads.beale: lambda: beale,
        workloads.rosenbrock: rosenbrock,
        workloads.xor_error: xor_error,
    }
    return makers[work.scalar]() if work.scalar in makers else None


def in_numpy(work: Any) -> Callable[..., Result] | None:
    import numpy as np

    def rosenbrock(x: Any) -> Result:
        p, q, gradient = x[1:] - x[:-1] ** 2, 1 - x[:-1], np.zeros(len(x))
        gradient[:-1] = -400 * p * x[:-1] - 2 * q
        gradient[1:] += 200 * p
        return 100 * p @ p + q @ q, gradient

    if not isinstance(work, Network):
        return rosenbrock if work.scalar is workloads.rosenbrock else None
    xs, ys = np.array(work.xs), np.c_[work.ys]

    def step(x: Any) -> Result:
        layers, inputs, gradients = work.layers(x), [xs], []
        for layer in layers[:-1]:
            inputs.append(np.maximum(inputs[-1] @ layer[:, :-1].T + layer[:, -1], 0))
        error = inputs[-1] @ layers[-1][:, :-1].T + layers[-1][:, -1] - ys
        delta = error * (2 / len(ys))
        for layer, a in zip(layers[::-1], inputs[::-1], strict=True):
            gradients.append(np.hstack([delta.T @ a, delta.sum(0)[:, None]]).ravel())
            delta = delta @ layer[:, :-1] * (a > 0) if a is not xs else None
        return (error * error).mean(), np.concatenate(gradients[::-1])

    return step


def tutorial_loop(start: list[float], epochs: int) -> Result:
    """Train 2-3-1 on XOR as the NumPy tutorial does: return the last cost, and the weights."""
    import numpy as np

    first = np.reshape(start[:9], (3, 3))
    w1, b1, w2, b2 = first[:, :2].T.copy(), first[:, 2].copy(), np.c_[start[9:12]], start[12]
    x, y = np.array(XOR)[:, :2], np.array(XOR)[:, 2:]
    for _ in range(epochs):
        a = 1 / (1 + np.exp(-(x @ w1 + b1)))
        p = 1 / (1 + np.exp(-(a @ w2 + b2)))
        cost = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
        d2 = p - y
        d1 = (d2 @ w2.T) * a * (1 - a)
        w1, b1 = w1 - 0.1 * (x.T @ d1), b1 - 0.1 * np.sum(d1, axis=0)
        w2, b2 = w2 - 0.1 * (a.T @ d2), b2 - 0.1 * np.sum(d2, axis=0)
    return cost, np.r_[np.c_[w1.T, b1].ravel(), w2.ravel(), b2]
