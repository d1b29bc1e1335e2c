import json
import math

import pytest
from support import XS, YS, relatively, weights

from tinygrad_xor import MLP, SGD, Adam, Value, fit
from tinygrad_xor.plumbing.floats import assign


def positions(make, gradients):
    x = Value(1)
    optimizer = make([x])
    for gradient in gradients:
        optimizer.zero_grad()
        (x * gradient).backward()
        optimizer.step()
        yield x.data


def test_sgd_with_momentum_and_weight_decay():
    found = positions(lambda params: SGD(params, 0.5, momentum=0.5, weight_decay=0.25), [2, 4])
    # velocities: 2 + 0.25, then 2.25 / 2 + 4 - 0.125 / 4
    assert list(found) == [1 - 2.25 / 2, -0.125 - 5.09375 / 2]


def test_adam_corrects_its_averages_for_starting_at_zero():
    first = 1 - 0.1 * 2 / (2 + 1e-8)
    mean, square = (0.09 * 2 + 0.1 * -4) / 0.19, (0.000999 * 4 + 0.001 * 16) / 0.001999
    expected = [first, first - 0.1 * mean / (math.sqrt(square) + 1e-8)]
    assert list(positions(lambda params: Adam(params, 0.1), [2, -4])) == relatively(expected)


@pytest.mark.parametrize("make", [lambda params: SGD(params, 1e200), Adam])
def test_a_step_that_overflows_moves_nothing(make):
    a, b = Value(1), Value(2)
    a.grad, b.grad = 1, 1e200
    with pytest.raises(OverflowError):
        make([a, b]).step()
    assert (a.data, b.data) == (1, 2)


def test_ctrl_c_in_the_middle_of_a_step_still_leaves_a_whole_step():
    class InterruptsOnce(list):
        armed = True

        def __iter__(self):
            yield self[0]
            if self.armed:
                self.armed = False
                raise KeyboardInterrupt
            yield self[1]

    params = InterruptsOnce([Value(0), Value(0)])
    with pytest.raises(KeyboardInterrupt):
        assign(params, [1.0, 2.0])
    assert [params[0].data, params[1].data] == [1, 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SGD([], 0.1), "params"),
        (lambda: SGD([1.0], 0.1), "leaf Value"),
        (lambda: SGD([Value(1) * 2], 0.1), "leaf Value"),
        (lambda: SGD([Value(1)], -0.1), "lr"),
        (lambda: SGD([Value(1)], math.nan), "lr"),
        (lambda: Adam([Value(1)], betas=(0.9, 1)), "betas"),
        (lambda: Adam([Value(1)], betas=0.9), "betas"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("make", [lambda p: SGD(p, 0.1, momentum=0.9), lambda p: Adam(p, 0.1)])
def test_a_run_that_is_saved_and_resumed_is_the_unbroken_run(make):
    def run(model, optimizer, epochs):
        return fit(model, XS, YS, optimizer=optimizer, epochs=epochs).loss

    whole, first, second = (MLP(2, [3, 1], seed=seed) for seed in (0, 0, 1))
    expected = run(whole, make(whole.parameters()), 20)
    losses = run(first, optimizer := make(first.parameters()), 10)
    saved = json.loads(json.dumps([first.state_dict(), optimizer.state_dict()]))
    second.load_state_dict(saved[0])
    (optimizer := make(second.parameters())).load_state_dict(saved[1])
    assert (losses + run(second, optimizer, 10), weights(second)) == (expected, weights(whole))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"mean": [0, 0]}, "mean has 2"), ({"square": [-1]}, "square"), ({"velocity": [0]}, "keys")],
)
def test_a_bad_state_changes_nothing(change, message):
    optimizer = Adam([Value(1)])
    before = optimizer.state_dict()
    with pytest.raises(ValueError, match=message):
        optimizer.load_state_dict(before | {"lr": 5, "steps": 9} | change)
    assert optimizer.state_dict() == before


def test_ctrl_c_cannot_part_the_weights_from_the_optimizers_state(monkeypatch):
    def interrupted_once(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    x = Value(1)
    x.grad, optimizer = 1, SGD([x], 0.25, momentum=0.9)
    monkeypatch.setattr("tinygrad_xor.nn.optimizers.assign", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        optimizer.step()
    assert (x.data, optimizer.state_dict()["steps"]) == (0.75, 1)
