"""Give SciPy's Newton method an exact gradient and Hessian, compiled, for Rosenbrock's valley."""

import numpy as np
from scipy.optimize import minimize

from tinygrad_xor import Value, hessian, jit, value_and_grad


def rosenbrock(x: list[Value]) -> Value | float:
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(len(x) - 1))


curvature = jit(hessian(rosenbrock))
result = minimize(
    jit(value_and_grad(rosenbrock)),
    x0=[-1.2, 1.0, 0.5],
    jac=True,  # the function returns its gradient too
    hess=lambda x: np.array(curvature(x)),
    method="trust-exact",
)
print(f"minimum at {result.x.round(4)} after {result.nit} steps")
