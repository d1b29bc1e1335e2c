"""Tutorial 3: one pattern with trained biases, in R."""

import pytest
from hypothesis import example, given
from support import TUTORIALS, WAYS_TO_RUN, numbers, weights, within
from tutorials.one_pattern import as_recorded, by_hand, in_order, network

from tinygrad_xor import SGD, fit

RESULTS = TUTORIALS["one_pattern_trained_biases"]
START = in_order(RESULTS["start"])


def train(values, x, y, lr, **settings):
    model = network(values)
    optimizer = SGD(model.parameters(), lr)
    return model, fit(model, [x], [y], loss="half_squared_error", optimizer=optimizer, **settings)


@given(numbers(9), numbers(3))
@example(START, [0, 1, 1])
def test_one_step_moves_weights_and_biases_by_the_hand_gradient(values, sample):
    model, _ = train(values, sample[:2], sample[2], lr=1, epochs=1)
    gradient = by_hand(values, *sample)[2]
    assert weights(model) == within([v - g for v, g in zip(values, gradient)], 1e-12)


@pytest.mark.parametrize("how", WAYS_TO_RUN, ids=str)
def test_fit_retraces_the_training(how):
    _, history = train(START, [0, 1], 1, lr=0.25, epochs=2, record=True, **how)
    for ours, theirs in zip(history, RESULTS["epochs"], strict=True):
        assert list(ours.values()) == within(as_recorded(theirs), 1e-9)
    printed = [history[1][column] for column in ("output", "error", "L1.N0.b")]
    assert printed == within([0.582811, 0.087024, 0.051439], 5e-7)
