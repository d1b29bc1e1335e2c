"""Score gradient checkers, at their default settings, on functions of one number.

At each point a checker sees the true slope, from mpmath, and then that slope 0.01% too large.
These functions were written after our checker, and no test uses them. Keep it so: a function
that has guided a change to the checker belongs in `tests/awkward.py`.
"""

import math
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import mpmath

Curve = Callable[[float], float]

# Each takes a maths module and x. The first point is an everyday one, and the others are not.
FUNCTIONS = {
    "binary entropy": (lambda m, x: -x * m.log(x) - (1 - x) * m.log(1 - x), [0.3, 2e-8, 0.99999]),
    "logit": (lambda m, x: m.log(x / (1 - x)), [0.6, 3e-12, 0.9999995]),
    "mish": (lambda m, x: x * m.tanh(m.log1p(m.exp(x))), [0.8, -26.0, 45.0]),
    "pseudo-Huber": (lambda m, x: m.sqrt(1 + x * x) - 1, [1.4, 3e-5, -8e9]),
    "Gumbel": (lambda m, x: m.exp(-m.exp(-x)), [0.5, -5.5, 19.0]),
    "normal tail": (lambda m, x: m.log(m.erfc(x) / 2), [0.9, 24.0, -4.0]),
    "Planck": (lambda m, x: x**3 / m.expm1(x), [1.5, 4e-7, 310.0]),
    "Lennard-Jones": (lambda m, x: x**-12 - x**-6, [1.3, 0.02, 1.12246]),
    "Lorentz factor": (lambda m, x: 1 / m.sqrt(1 - (x / 3e8) ** 2), [1e8, 340.0, 2.99999e8]),
    "diode": (lambda m, x: 1e-12 * (m.exp(x / 0.026) - 1), [0.6, -0.4, 1e-6]),
    "resonance": (lambda m, x: 1 / ((x - 50) ** 2 + 1e-8), [48.0, 50.00007, 9e5]),
    "annuity": (lambda m, x: (1 - (1 + x) ** -360) / x, [0.004, 2e-9, -0.3]),
    "chirp": (lambda m, x: m.sin(x * x), [1.1, 170.0, 26000.0]),
    "sinc": (lambda m, x: m.sin(x) / x, [2.0, 6e-4, 7e6]),
    "smaller root": (lambda m, x: (x - m.sqrt(x * x - 4)) / 2, [3.0, 2.0000003, 4e4]),
    "gamma": (lambda m, x: m.gamma(x), [2.6, -2.99998, 168.0]),
    "hinge": (lambda m, x: max(0, 1 - x) ** 2 + x / 100, [0.2, 0.9999996, 1.00002]),
    "wrapped angle": (lambda m, x: m.atan2(m.sin(x), m.cos(x)), [2.2, 3.14159, -5e4]),
    "Poisson loss": (lambda m, x: x - 4e6 * m.log(x), [3e6, 0.05, 4000002.0]),
    "self-power": (lambda m, x: x**x, [1.7, 5e-11, 139.0]),
}


def samples() -> Iterator[tuple[Curve, float, float]]:
    """Yield a function of a float, a point, and the true slope there."""
    for f, points in FUNCTIONS.values():
        for x in points:
            with mpmath.workdps(200):
                step = mpmath.mpf(x) / 10**60
                slope = float((f(mpmath, x + step) - f(mpmath, x - step)) / (2 * step))
            yield (lambda x, f=f: f(math, x)), x, slope


def ours(f: Curve, x: float, slope: float) -> str:
    from tinygrad_xor.testing import check_gradient

    return check_gradient(f, x, gradient=lambda _: slope).verdict


def verdict_of(check: Callable[[], Any]) -> str:
    """The peers accept or raise. Stepping outside the domain counts as raising."""
    try:
        check()
    except (AssertionError, RuntimeError, ValueError, ArithmeticError, TypeError):
        return "fail"
    return "pass"


def pytorch(f: Curve, x: float, slope: float) -> str:
    import torch

    class Claim(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, x: Any) -> Any:
            return torch.tensor(f(x.item()), dtype=torch.float64)

        @staticmethod
        def backward(context: Any, upstream: Any) -> Any:
            return upstream * slope

    point = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    return verdict_of(lambda: torch.autograd.gradcheck(Claim.apply, [point]))


def jax(f: Curve, x: float, slope: float) -> str:
    import jax
    from jax.test_util import check_grads

    jax.config.update("jax_enable_x64", True)
    claim = jax.custom_vjp(lambda x: jax.numpy.float64(f(float(x))))
    claim.defvjp(lambda x: (claim(x), None), lambda _, upstream: (upstream * slope,))
    return verdict_of(lambda: check_grads(claim, (jax.numpy.float64(x),), order=1, modes=["rev"]))


def autograd(f: Curve, x: float, slope: float) -> str:
    import numpy as np
    from autograd.extend import defvjp, primitive
    from autograd.test_util import check_grads

    np.random.seed(0)  # it picks a random direction
    claim = primitive(lambda x: f(float(x)))
    defvjp(claim, lambda out, x: lambda upstream: upstream * slope)
    return verdict_of(lambda: check_grads(claim, modes=["rev"], order=1)(x))


CHECKERS = {
    "ours": ("tinygrad_xor", ours),
    "PyTorch gradcheck": ("torch", pytorch),
    "JAX check_grads": ("jax", jax),
    "autograd check_grads": ("autograd", autograd),
}

if __name__ == "__main__":
    cases = list(samples())
    print(f"{len(cases)} right and {len(cases)} wrong slopes\n")
    print("| Checker | False alarms | Misses | Undecided |\n|---|--:|--:|--:|")
    for name, (module, check) in CHECKERS.items():
        if not find_spec(module):
            print(f"| {name}: skipped, as it is not installed | | | |")
            continue
        right = [check(f, x, slope) for f, x, slope in cases]
        wrong = [check(f, x, slope * 1.0001) for f, x, slope in cases]
        undecided = sum(verdict not in ("pass", "fail") for verdict in right + wrong)
        print(f"| {name} | {right.count('fail')} | {wrong.count('pass')} | {undecided} |")
