"""Tutorial 2: one pattern with fixed biases, in R."""

import pytest
from hypothesis import example, given
from support import TUTORIALS, WAYS_TO_RUN, grads, numbers, within
from tutorials.one_pattern import NAMES, as_recorded, by_hand, in_order, network

from tinygrad_xor import SGD, fit, half_squared_error

RESULTS = TUTORIALS["one_pattern_fixed_biases"]
START = in_order(RESULTS["start"])


@given(numbers(9), numbers(3))
@example(START, [0, 1, 1])
def test_autodiff_equals_the_hand_formulas(values, sample):
    model = network(values)
    output = model(sample[:2])
    error = half_squared_error(output, sample[2])
    error.backward()
    o, e, gradient = by_hand(values, *sample)
    assert [output.data, error.data, *grads(model)] == within([o, e, *gradient], 1e-12)


def test_the_first_gradient_is_the_tutorials():
    model = network(START)
    half_squared_error(model([0, 1]), 1).backward()
    found = {name: grad for name, grad in zip(NAMES, grads(model)) if name[0] == "w"}
    assert found == within(RESULTS["first_gradient"], 1e-12)


@pytest.mark.parametrize("how", WAYS_TO_RUN, ids=str)
def test_fit_retraces_the_training(how):
    model = network(START)
    optimizer = SGD([p for name, p in zip(NAMES, model.parameters()) if name[0] == "w"], 0.25)
    settings = {"loss": "half_squared_error", "epochs": 1000, "record": True, **how}
    history = fit(model, [[0, 1]], [1], optimizer=optimizer, **settings)
    for row in RESULTS["epochs"]:
        assert list(history[row["epoch"] - 1].values()) == within(as_recorded(row), 1e-9)
    assert [row["output"] for row in history[:2]] == within([0.573499, 0.576380], 5e-7)
    assert history.loss[:2] == within([0.090952, 0.089727], 5e-7)


def test_trap_the_first_hidden_unit_takes_w1_and_w3():
    assert network(START)([0, 1]).data == within(0.573499, 5e-7)
    in_numerical_order = network([0.1, 0.5, 0, -0.7, 0.3, 0, 0.2, 0.4, 0])
    assert in_numerical_order([0, 1]).data != within(0.573499, 1e-2)
