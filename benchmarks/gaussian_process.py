"""Fit a Gaussian process to 30 points, with the same NumPy code and SciPy's L-BFGS-B for all."""

import numpy
from harness import Row, main, repeated, whole_process
from scipy.optimize import minimize

RNG = numpy.random.default_rng(0)
TIMES = numpy.sort(RNG.uniform(0, 10, 30))
HEIGHTS = numpy.sin(TIMES) + 0.2 * RNG.normal(size=30)


def loss_with(np):
    def negative_log_likelihood(logs):
        size, length, noise = np.exp(logs)
        gaps = TIMES[:, None] - TIMES
        covariance = size**2 * np.exp(-0.5 * (gaps / length) ** 2) + noise**2 * np.eye(30)
        lower = np.linalg.cholesky(covariance)
        white = np.linalg.solve(lower, HEIGHTS)
        return 0.5 * white @ white + np.sum(np.log(np.diag(lower)))

    return negative_log_likelihood


def fitted(both):
    return repeated(lambda: minimize(both, numpy.zeros(3), jac=True, method="L-BFGS-B").x)


def ours():
    from tinygrad_xor import value_and_grad

    return fitted(value_and_grad(loss_with(numpy)))


def with_jax(compiles=True):
    import jax

    jax.config.update("jax_enable_x64", True)
    both = jax.value_and_grad(loss_with(jax.numpy))
    return fitted(jax.jit(both) if compiles else both)


CONTENDERS = {"ours": ours, "JAX": with_jax, "JAX, no jit": lambda: with_jax(compiles=False)}
ROWS = {"A Gaussian process of 30 points, whole process": Row(CONTENDERS, whole_process, 1e-6)}

if __name__ == "__main__":
    main(ROWS)
