"""Tutorial 5: cross-entropy on a 2-3-1 network, in NumPy."""

import numpy as np
import pytest
from hypothesis import example, given
from support import TUTORIALS, WAYS_TO_RUN, XS, YS, grads, numbers, set_weights, weights, within

from tinygrad_xor import MLP, SGD, bce, fit

RESULTS = TUTORIALS["cross_entropy_2_3_1"]


def in_our_order(w1, b1, w2, b2):
    return np.r_[np.c_[np.transpose(w1), b1].ravel(), np.ravel(w2), b2].tolist()


def flat(saved):
    return in_our_order(*[saved[name] for name in ("w1", "b1", "w2", "b2")])


def by_hand(values, xs):
    """Return the cost that the tutorial reports, and the gradient that it follows."""
    first = np.reshape(values[:9], (3, 3))
    w1, b1, w2, b2 = first[:, :2].T, first[:, 2], np.c_[values[9:12]], values[12]
    x, y = np.array(xs), np.c_[YS]
    a = 1 / (1 + np.exp(-(x @ w1 + b1)))
    p = 1 / (1 + np.exp(-(a @ w2 + b2)))
    d2 = p - y
    d1 = (d2 @ w2.T) * a * (1 - a)
    cost = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
    return cost, in_our_order(x.T @ d1, d1.sum(0), a.T @ d2, d2.sum(0))


def network(values):
    return set_weights(MLP(2, [3, 1], activation="sigmoid", output="sigmoid"), values)


def summed_loss(model, xs):
    return sum(bce(model(x), y) for x, y in zip(xs, YS))


def train(values, epochs, **settings):
    model = network(values)
    settings |= {"loss": "bce", "reduction": "sum", "epochs": epochs}
    return model, fit(model, XS, YS, optimizer=SGD(model.parameters(), 0.1), **settings)


@given(numbers(13, limit=2), numbers(8))
@example(flat(RESULTS["start"]), np.ravel(XS))
def test_autodiff_equals_the_matrix_formulas(values, inputs):
    model, xs = network(values), np.reshape(inputs, (4, 2))
    loss = summed_loss(model, xs)
    loss.backward()
    cost, gradient = by_hand(values, xs)
    assert [loss.data / 4, *grads(model)] == within([cost, *gradient], 1e-12)


@pytest.mark.parametrize("how", WAYS_TO_RUN, ids=str)
@pytest.mark.parametrize("after", RESULTS["after"], ids=["1 epoch", "1000 epochs"])
def test_fit_retraces_the_training(after, how):
    model, history = train(flat(RESULTS["start"]), after["epochs"], **how)
    assert weights(model) == within(flat(after), 1e-9)
    assert history.loss[-1] / 4 == within(after["last_cost"], 1e-9)


def test_trap_its_gradient_is_four_times_that_of_its_cost():
    model = network(flat(RESULTS["start"]))
    mean = summed_loss(model, XS) / 4
    mean.backward()
    cost, gradient = by_hand(weights(model), XS)
    assert [cost, *gradient] == within([mean.data, *[4 * g for g in grads(model)]], 1e-12)


def test_trap_its_published_weights_give_its_figure_but_do_not_solve_xor():
    outputs = network(flat(RESULTS["published"])).predict(XS)
    assert outputs[2] == within(0.9578651, 5e-8)
    assert outputs == within([0.039, 0.488, 0.958, 0.515], 5e-4)


def test_trap_its_recipe_fails_for_some_seeds():
    solved = 0
    for seed in range(200):
        rng = np.random.RandomState(seed)
        model, _ = train(in_our_order(rng.randn(2, 3), [0] * 3, rng.randn(3, 1), [0]), 1000)
        solved += [round(output) for output in model.predict(XS)] == YS
    assert solved == 179
