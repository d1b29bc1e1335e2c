"""Tutorial 4: the four patterns as matrices, in R."""

import numpy as np
import pytest
from hypothesis import example, given
from support import TUTORIALS, WAYS_TO_RUN, XS, YS, grads, numbers, set_weights, weights, within

from tinygrad_xor import MLP, SGD, fit, half_squared_error

RESULTS = TUTORIALS["batch_matrices"]


def by_hand(wh, wo, xs):
    """Return the directions in which the tutorial moves Wh and Wo: minus the gradient."""
    x = np.c_[np.ones(4), xs]
    h = 1 / (1 + np.exp(-x @ wh))
    h1 = np.c_[np.ones(4), h]
    o = 1 / (1 + np.exp(-h1 @ wo))
    do = (YS - o) * o * (1 - o)
    dh = np.outer(do, wo[1:]) * h * (1 - h)
    return x.T @ dh, h1.T @ do


def in_our_order(wh, wo):
    """The tutorial puts each bias first; parameters() puts it last."""
    return [float(column[i]) for column in (*np.transpose(wh), wo) for i in (1, 2, 0)]


def network(wh, wo):
    return set_weights(MLP(2, [2, 1], activation="sigmoid", output="sigmoid"), in_our_order(wh, wo))


@given(numbers(6), numbers(3), numbers(8))
@example(np.ravel(RESULTS["hidden"]), RESULTS["output"], np.ravel(XS))
def test_autodiff_equals_the_matrix_formulas(hidden, output, inputs):
    wh, wo, xs = np.reshape(hidden, (3, 2)), np.array(output), np.reshape(inputs, (4, 2))
    model = network(wh, wo)
    (-sum(half_squared_error(model(x), y) for x, y in zip(xs, YS))).backward()
    assert grads(model) == within(in_our_order(*by_hand(wh, wo, xs)), 1e-12)


def one_step(**settings):
    model = network(RESULTS["hidden"], RESULTS["output"])
    before = model.predict(XS)
    optimizer = SGD(model.parameters(), 0.5)
    fit(model, XS, YS, loss="half_squared_error", optimizer=optimizer, epochs=1, **settings)
    return before, model


@pytest.mark.parametrize("how", WAYS_TO_RUN, ids=str)
def test_fit_retraces_the_training(how):
    before, model = one_step(reduction="sum", **how)
    assert before == within(RESULTS["predictions_before"], 1e-12)
    assert weights(model) == within(
        in_our_order(RESULTS["hidden_after"], RESULTS["output_after"]), 1e-9
    )
    assert model.predict(XS) == within(RESULTS["predictions_after"], 1e-9)
    assert before == within([0.573, 0.593, 0.572, 0.592], 5e-4)
    assert model.predict(XS) == within([0.557, 0.577, 0.556, 0.576], 5e-4)


def test_trap_it_descends_the_sum_and_not_the_mean():
    assert one_step(reduction="mean")[1].predict(XS) != within(RESULTS["predictions_after"], 1e-2)
