"""Tutorial 1: perceptrons, in C."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TUTORIALS, XS, numbers, set_weights, weights, within

from tinygrad_xor import Perceptron


def output_by_hand(w1, w2, b, x):
    return 1 if b + w1 * x[0] + w2 * x[1] >= 0 else 0


def train_by_hand(w1, w2, b, xs, ys, epochs):
    for _ in range(epochs):
        for x, y in zip(xs, ys):
            e = y - output_by_hand(w1, w2, b, x)
            w1, w2, b = w1 + 0.1 * e * x[0], w2 + 0.1 * e * x[1], b + 0.1 * e
    return [w1, w2, b]


def trained(table):
    gate = Perceptron(2)
    return gate, gate.fit(XS, list(map(int, table)))


@pytest.mark.parametrize(("table", "expected"), TUTORIALS["perceptron"]["by_truth_table"].items())
def test_all_sixteen_gates_retrace_the_tutorial(table, expected):
    gate, run = trained(table)
    assert (run.epochs, run.converged) == (expected["epochs"], expected["converged"])
    assert run.converged == (table not in ("0110", "1001"))
    assert weights(gate) == within([*expected["w"], expected["b"]], 1e-9)
    assert weights(gate) == train_by_hand(0, 0, 0, XS, list(map(int, table)), run.epochs)


@given(numbers(3), st.lists(st.tuples(numbers(2), st.integers(0, 1)), min_size=1, max_size=6))
def test_the_learning_rule_at_any_weights_and_inputs(start, samples):
    xs, ys = zip(*samples)
    gate = set_weights(Perceptron(2), start)
    assert gate.predict(xs) == [output_by_hand(*start, x) for x in xs]
    gate.fit(xs, ys, max_epochs=3)
    assert weights(gate) == train_by_hand(*start, xs, ys, 3)


@pytest.mark.parametrize(
    ("table", "epochs", "printed"),
    [("1110", 6, [-0.2, -0.1, 0.2]), ("0111", 4, [0.1, 0.1, -0.1]), ("0001", 4, [0.2, 0.1, -0.2])],
)
def test_the_published_figures(table, epochs, printed):
    gate, run = trained(table)
    assert (run.epochs, weights(gate)) == (epochs, within(printed, 1e-9))


def test_xor_and_xnor_are_composed_from_three_gates():
    (nand, _), (either, _), (both, _) = map(trained, ["1110", "0111", "0001"])
    hidden = list(zip(nand.predict(XS), either.predict(XS)))
    assert both.predict(hidden) == [0, 1, 1, 0]
    assert nand.predict(hidden) == [1, 0, 0, 1]


def test_trap_only_rounding_makes_the_and_gate_work():
    gate, _ = trained("0001")
    assert (gate.b.data, gate.predict(XS)) == (-0.20000000000000004, [0, 0, 0, 1])
    assert set_weights(gate, [0.2, 0.1, -0.2]).predict(XS) == [0, 0, 1, 1]
    assert Perceptron(2).fit(XS, [0, 0, 0, 1], lr=1).epochs == 6  # whole numbers are exact
