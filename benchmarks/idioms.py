"""Hold the tests' hundred NumPy idioms against JAX: values, gradients and second derivatives.

JAX runs the same source with its own `np` and `special`. It takes a minute or two.
"""

import sys
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np

from tinygrad_xor import hessian, jit, value_and_grad

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from numpy_support import idioms

X = np.array([0.35, -0.7, 1.9, 0.55, -1.25, 0.85])


def heat_equation(u):
    for _ in range(3):
        u = u.at[1:-1].add(0.2 * (u[2:] - 2 * u[1:-1] + u[:-2]))
    return u**2


def forward_algorithm(x):
    moves, p = jax.nn.softmax(x[:4].reshape(2, 2)), jnp.full(2, 0.5)
    for seen in idioms.y:
        p = p @ moves * jnp.exp(-((seen - x[4:]) ** 2))
    return jnp.log(p.sum())


# JAX writes to no array, takes no list for one, and has no np.polynomial.
REWRITTEN = {
    "hidden Markov model": forward_algorithm,
    "ridge and lasso": lambda x: jnp.mean((idioms.A @ x - idioms.y) ** 2) + x @ x + abs(x).sum(),
    "quartiles": lambda x: jnp.diff(jnp.percentile(x**3, jnp.array([25, 75]))),
    "split and join": lambda x: jnp.append(1.0, jnp.exp(x)),
    "heat equation": heat_equation,
    "masked assignment": lambda x: jnp.where(x > 0, jnp.sqrt(abs(x)), -x),
    "Chebyshev": lambda x: np.polynomial.chebyshev.chebvander(np.linspace(0.05, 1, 6), 5) @ x,
}


def total(idiom, x):
    results = idiom(x)
    return np.sum(results * np.cos(np.arange(np.size(results))).reshape(np.shape(results)))


def ours(f):
    """Return f's value, gradient and Hessian in one row: eagerly, and then compiled."""
    both, second = value_and_grad(f), hessian(f)
    pairs = (both, second), (jit(both, backend="python"), jit(second, backend="python"))
    return np.array([np.hstack([*both(X), *second(X)]) for both, second in pairs])


def with_jax(f):
    return np.hstack(jax.jit(lambda x: [*jax.value_and_grad(f)(x), *jax.hessian(f)(x)])(X))


if __name__ == "__main__":
    warnings.filterwarnings("error", "jit runs")  # or "compiled" could mean eager
    found, outcomes, worst = {}, defaultdict(list), 0.0
    for name, idiom in idioms.IDIOMS.items():
        try:
            found[name] = ours(partial(total, idiom))
        except (TypeError, ValueError):
            outcomes["raise"].append(name)
    jax.config.update("jax_enable_x64", True)
    idioms.np, idioms.special = jnp, jax.scipy.special
    for name, numbers in found.items():
        expected = with_jax(partial(total, REWRITTEN.get(name, idioms.IDIOMS[name])))
        error = np.max(abs(numbers - expected) / np.maximum(abs(expected), 1))
        outcomes["agree" if error < 1e-9 else "differ"].append(name)
        worst = max(worst, error)
    print(f"{len(outcomes.pop('agree'))} agree; the largest error is {worst:.1e}")
    for outcome, names in outcomes.items():
        print(f"{len(names)} {outcome}: {', '.join(names)}")
