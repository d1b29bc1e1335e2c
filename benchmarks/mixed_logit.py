"""Fit a mixed logit to 200 people, with 30 draws and 3 choices, by SciPy's L-BFGS-B for all.

Each person weighs a choice's features by tastes of their own, which are normal across people. The
chance of what they chose is averaged over fixed draws of those tastes. We fit the tastes' means
and spreads.
"""

import numpy
from harness import Row, main, repeated, whole_process
from scipy.optimize import minimize

PEOPLE, DRAWS, CHOICES, FEATURES = 200, 30, 3, 2
RNG = numpy.random.default_rng(0)
OFFERS = RNG.normal(size=(PEOPLE, CHOICES, FEATURES))
TASTES = [1.0, -1.5] + RNG.normal(size=(PEOPLE, 1, FEATURES))
UTILITIES = (OFFERS * TASTES).sum(axis=2) + RNG.gumbel(size=(PEOPLE, CHOICES))
CHOSEN = numpy.eye(CHOICES)[UTILITIES.argmax(axis=1)]  # a 1 for the choice, and else 0
NOISE = RNG.normal(size=(PEOPLE, DRAWS, FEATURES))
IN_AXES = None, 0, 0, 0  # all people share the parameters


def surprise_with(np, softmax):
    def surprise(parameters, offers, chosen, noise):
        tastes = parameters[:FEATURES] + parameters[FEATURES:] * noise
        chances = softmax(tastes @ offers.T, axis=1)
        return -np.log(np.mean(chances @ chosen))

    return surprise


def fitted(both):
    start = numpy.repeat([0.0, 1.0], FEATURES)
    return repeated(lambda: minimize(both, start, jac=True, method="L-BFGS-B").x)


def ours():
    from tinygrad_xor import softmax, value_and_grad, vmap

    for_each_person = vmap(value_and_grad(surprise_with(numpy, softmax)), IN_AXES)

    def both(parameters):
        values, gradients = for_each_person(parameters, OFFERS, CHOSEN, NOISE)
        return values.sum(), gradients.sum(axis=0)

    return fitted(both)


def with_jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    for_each_person = jax.vmap(surprise_with(jax.numpy, jax.nn.softmax), IN_AXES)

    def total(parameters):
        return for_each_person(parameters, OFFERS, CHOSEN, NOISE).sum()

    return fitted(jax.jit(jax.value_and_grad(total)))


CONTENDERS = {"ours": ours, "JAX": with_jax}
ROWS = {"A mixed logit of 200 people, whole process": Row(CONTENDERS, whole_process, 1e-6)}

if __name__ == "__main__":
    main(ROWS)
