"""How fast is a compiled gradient? A formula's value and gradient, for one call, in float64."""

from functools import partial
from typing import Any

from formulas import FORMULAS, Formula
from harness import Row, Run, main, repeated


def unpacked(result: Any) -> list[float]:
    import numpy as np

    return [float(result[0]), *np.ravel(result[1])]


def ours(backend: str, formula: Formula) -> Run:
    """On Numba x is an array, as the array libraries have their own kind too."""
    import numpy as np

    from tinygrad_xor import jit, value_and_grad

    both = jit(value_and_grad(formula.on_numbers), backend=backend)
    return repeated(
        partial(both, np.array(formula.x) if backend == "numba" else formula.x), unpacked
    )


def pytorch(formula: Formula) -> Run:
    import torch

    f = formula.on_arrays or formula.on_numbers
    x = torch.tensor(formula.x, dtype=torch.float64, requires_grad=True)
    return repeated(lambda: ((y := f(x)).item(), torch.autograd.grad(y, x)[0]), unpacked)


def jax_jit(formula: Formula) -> Run:
    import jax

    jax.config.update("jax_enable_x64", True)
    both = jax.jit(jax.value_and_grad(formula.on_arrays or formula.on_numbers))
    x = jax.numpy.array(formula.x)
    return repeated(lambda: ((found := both(x))[0], found[1].block_until_ready()), unpacked)


def casadi(formula: Formula) -> Run:
    import casadi as ca

    y = formula.on_numbers(x := ca.SX.sym("x", len(formula.x)))
    both = ca.Function("f", [x], [y, ca.gradient(y, x)])
    return repeated(
        partial(both, ca.DM(formula.x)), lambda found: unpacked([found[0], found[1].full()])
    )


CONTENDERS = {
    "Ours, Python": partial(ours, "python"),
    "Ours, Numba": partial(ours, "numba"),
    "PyTorch": pytorch,
    "JAX, jit": jax_jit,
    "CasADi": casadi,
}
ROWS = {
    name: Row({who: partial(contender, formula) for who, contender in CONTENDERS.items()})
    for name, formula in FORMULAS.items()
}

if __name__ == "__main__":
    main(ROWS)
