"""The five tutorials' hand formulas hold on `micro.py` too."""

import numpy as np
import pytest
from hypothesis import given
from support import TUTORIALS, XS, YS, grads, numbers, set_weights, weights, within
from tutorials import one_pattern
from tutorials import test_batch_matrices as batch_matrices
from tutorials import test_cross_entropy as cross_entropy
from tutorials import test_perceptrons as perceptrons

from tinygrad_xor.micro import Layer, Neuron


class SigmoidNetwork:
    def __init__(self, hidden, values):
        self.hidden, self.output = Layer(2, hidden, nonlin=False), Neuron(hidden, nonlin=False)
        set_weights(self, values)

    def __call__(self, x):
        return self.output([z.sigmoid() for z in self.hidden(x)]).sigmoid()

    def parameters(self):
        return self.hidden.parameters() + self.output.parameters()


def descend(loss, parameters, rate):
    for p in parameters:
        p.grad = 0.0
    loss.backward()
    for p in parameters:
        p.data -= rate * p.grad


@pytest.mark.parametrize("table", ["1110", "0111", "0001", "0110"])
def test_the_perceptron_rule_descends_minus_the_error_times_the_sum(table):
    start, ys = [0.33, -0.21, 0.045], list(map(int, table))  # no sum is ever close to 0
    gate = set_weights(Neuron(2, nonlin=False), start)
    for x, y in list(zip(XS, ys)) * 10:
        total = gate(x)
        descend(-(y - (total.data >= 0)) * total, gate.parameters(), 0.1)
    assert weights(gate) == within(perceptrons.train_by_hand(*start, XS, ys, 10), 1e-12)


@given(numbers(9), numbers(3))
def test_one_pattern(values, sample):
    model = SigmoidNetwork(2, values)
    error = (sample[2] - (output := model(sample[:2]))) ** 2 / 2
    error.backward()
    o, e, gradient = one_pattern.by_hand(values, *sample)
    assert [output.data, error.data, *grads(model)] == within([o, e, *gradient], 1e-12)


@pytest.mark.parametrize(("biases", "trained"), [("fixed", "w"), ("trained", "wb")])
def test_one_pattern_is_retraced(biases, trained):
    results = TUTORIALS[f"one_pattern_{biases}_biases"]
    model, last = SigmoidNetwork(2, one_pattern.in_order(results["start"])), results["epochs"][-1]
    moved = [p for name, p in zip(one_pattern.NAMES, model.parameters()) if name[0] in trained]
    for _ in range(last["epoch"]):
        descend((1 - model([0, 1])) ** 2 / 2, moved, 0.25)
    assert weights(model) == within(one_pattern.in_order(last), 1e-9)


@given(numbers(6), numbers(3))
def test_the_four_patterns_as_matrices(hidden, output):
    wh, wo = np.reshape(hidden, (3, 2)), np.array(output)
    model = SigmoidNetwork(2, batch_matrices.in_our_order(wh, wo))
    (-sum((y - model(x)) ** 2 / 2 for x, y in zip(XS, YS))).backward()
    expected = batch_matrices.in_our_order(*batch_matrices.by_hand(wh, wo, XS))
    assert grads(model) == within(expected, 1e-12)


@given(numbers(13, limit=2))
def test_cross_entropy(values):
    model = SigmoidNetwork(3, values)
    loss = -sum((model(x) if y else 1 - model(x)).log() for x, y in zip(XS, YS))
    loss.backward()
    cost, gradient = cross_entropy.by_hand(values, XS)
    assert [loss.data / 4, *grads(model)] == within([cost, *gradient], 1e-12)
