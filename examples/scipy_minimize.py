"""Give SciPy's Newton method an exact gradient and Hessian, compiled, for Rosenbrock's valley."""

from itertools import pairwise

import numpy as np
from scipy.optimize import minimize

from tinygrad_xor import Value, hessian, jit, value_and_grad


def rosenbrock(x: list[Value]) -> Value | float:
    """A narrow, curved valley, whose lowest point is where every coordinate is 1."""
    return sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


value_and_gradient = jit(value_and_grad(rosenbrock))
second_derivatives = jit(hessian(rosenbrock))
result = minimize(
    value_and_gradient,
    x0=[-1.2, 1.0, 0.5],
    jac=True,  # the function returns its gradient too
    hess=lambda x: np.array(second_derivatives(x)),
    method="trust-exact",
)
print(f"minimum at {result.x.round(4)} after {result.nit} steps")
