"""Each contender takes a workload, and returns `run(n)`, or None if it cannot do that work.

`run(n)` finds the value and the gradient n times, and returns the last. All work in float64.
"""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import by_hand
from workloads import Network, xor_error

Run = Callable[[int], tuple[Any, Any]]


def repeated(f: Callable[[Any], Any] | None, x: Any) -> Run | None:
    def run(n: int) -> Any:
        for _ in range(n):
            result = f(x)
        return result

    return f and run


def loaded(model: Any, work: Network) -> Any:
    for parameter, number in zip(model.parameters(), work.x, strict=True):
        parameter.data = number
    return model


def eager(value_class: Any, mlp: Callable[[int, list[int]], Any], m: Any, work: Any) -> Run | None:
    """The same code for micrograd and for us."""
    if isinstance(work, Network):
        model = loaded(mlp(work.sizes[0], work.sizes[1:]), work)

        def step(_: Any) -> Any:
            loss = sum((model(x) - y) ** 2 for x, y in zip(work.xs, work.ys)) / work.points
            model.zero_grad()
            loss.backward()
            return loss.data, [p.grad for p in model.parameters()]

        return repeated(step, None)

    def once(x: list[float]) -> Any:
        leaves = [value_class(number) for number in x]
        y = work.scalar(leaves, m)
        y.backward()
        return y.data, [leaf.grad for leaf in leaves]

    return repeated(once, work.x)


def micrograd(work: Any) -> Run | None:
    from micrograd.engine import Value
    from micrograd.nn import MLP

    sys.setrecursionlimit(100_000)  # or it cannot sum 1,000 terms
    return None if getattr(work, "scalar", None) is xor_error else eager(Value, MLP, Value, work)


def ours_eager(work: Any) -> Run | None:
    from tinygrad_xor import MLP, Value

    return eager(Value, lambda *shape: MLP(*shape, activation="relu"), Value, work)


def ours_compiled(work: Any, backend: str = "python") -> Run | None:
    import tinygrad_xor as tx

    if not isinstance(work, Network):
        both = tx.value_and_grad(lambda x: work.scalar(x, tx))
        return repeated(tx.jit(both, backend=backend), work.x)
    model = loaded(tx.MLP(work.sizes[0], work.sizes[1:], activation="relu"), work)
    optimizer = tx.SGD(model.parameters(), lr=0)  # its time counts, though nothing moves

    def run(n: int) -> Any:
        settings = {"optimizer": optimizer, "epochs": n, "jit": True, "backend": backend}
        history = tx.fit(model, work.xs, work.ys, **settings)
        return history.loss[-1], optimizer.state_dict()["velocity"]  # the last gradient

    return run


def ours_on_numba(work: Any) -> Run | None:
    """With an array in and out, as the array libraries have their own kind."""
    import numpy as np

    if not isinstance(work, Network):
        work.x = np.array(work.x)
    return ours_compiled(work, "numba")


def python_by_hand(work: Any) -> Run | None:
    return repeated(by_hand.in_python(work), work.x)


def numpy_by_hand(work: Any) -> Run | None:
    import numpy as np

    return repeated(by_hand.in_numpy(work), np.array(work.x))


def on_arrays(work: Any, array: Callable[[Any], Any], m: Any) -> Callable[[Any], Any]:
    if not isinstance(work, Network):
        return lambda x: (work.arrays or work.scalar)(x, m)
    xs, ys = array(work.xs), array(work.ys)
    return lambda x: work.on_arrays(x, xs, ys, m)


def pytorch(work: Any) -> Run | None:
    import torch

    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    f = on_arrays(work, torch.tensor, torch)

    def once(x: Any) -> Any:
        y = f(x)
        return y.item(), torch.autograd.grad(y, x)[0]

    return repeated(once, torch.tensor(work.x, requires_grad=True))


def jax_jit(work: Any) -> Run | None:
    import jax

    jax.config.update("jax_enable_x64", True)
    f = jax.jit(jax.value_and_grad(on_arrays(work, jax.numpy.array, jax.nn)))

    def once(x: Any) -> Any:
        value, gradient = f(x)
        return value, gradient.block_until_ready()

    return repeated(once, jax.numpy.array(work.x))


def casadi(work: Any) -> Run | None:
    import casadi as ca

    m = SimpleNamespace(relu=lambda x: ca.fmax(x, 0), sigmoid=lambda x: 1 / (1 + ca.exp(-x)))
    if isinstance(work, Network):
        x, signal, start = ca.MX.sym("x", len(work.x)), ca.DM(work.xs), 0
        for nout in work.sizes[1:]:
            signal = ca.horzcat(m.relu(signal) if start else signal, ca.DM.ones(work.points))
            end = start + signal.shape[1] * nout
            signal, start = signal @ ca.reshape(x[start:end], -1, nout), end
        y = ca.sumsqr(signal - ca.DM(work.ys)) / work.points
    else:
        x = ca.SX.sym("x", len(work.x))
        y = work.scalar(x, m)
    run = repeated(ca.Function("f", [x], [y, ca.gradient(y, x)]), ca.DM(work.x))

    def unwrapped(n: int) -> Any:
        value, gradient = run(n)
        return value, gradient.elements()

    return unwrapped


# name: (the module to import before the clock starts, the contender)
CONTENDERS = {
    "micrograd": ("micrograd.nn", micrograd),
    "ours, eager": ("tinygrad_xor", ours_eager),
    "ours, compiled": ("tinygrad_xor", ours_compiled),
    "ours, Numba": ("numba", ours_on_numba),
    "Python by hand": ("math", python_by_hand),
    "NumPy by hand": ("numpy", numpy_by_hand),
    "PyTorch": ("torch", pytorch),
    "JAX, jit": ("jax", jax_jit),
    "CasADi": ("casadi", casadi),
}
