"""Score gradient checkers, at their default settings, on the awkward functions of the tests.

At each point a checker sees the true slope, and then that slope 0.01% too large.
"""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
import awkward

Curve = Callable[[float], float]


def ours(f: Curve, x: float, slope: float) -> str:
    from tinygrad_xor.testing import check_gradient

    return check_gradient(f, x, gradient=lambda _: slope).verdict


def verdict_of(check: Callable[[], Any]) -> str:
    """The peers accept or raise. Stepping outside the domain counts as raising."""
    try:
        check()
    except (AssertionError, RuntimeError, ValueError, ArithmeticError):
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
    samples = [(f, x, slope) for _, f, x, slope, _ in awkward.samples()]
    print(f"{len(samples)} right and {len(samples)} wrong slopes\n")
    print("| Checker | False alarms | Misses | Undecided |\n|---|--:|--:|--:|")
    for name, (module, check) in CHECKERS.items():
        if not find_spec(module):
            print(f"| {name}: skipped, as it is not installed | | | |")
            continue
        right = [check(f, x, slope) for f, x, slope in samples]
        wrong = [check(f, x, slope * 1.0001) for f, x, slope in samples]
        undecided = sum(verdict not in ("pass", "fail") for verdict in right + wrong)
        print(f"| {name} | {right.count('fail')} | {wrong.count('pass')} | {undecided} |")
