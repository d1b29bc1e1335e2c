import math
import random

import awkward
import numpy as np
import pandas as pd
import pytest
from support import XS, YS, grads, weights

import tinygrad_xor as tx
from tinygrad_xor import MLP, Module, Value, primitive
from tinygrad_xor.operation import TABLE
from tinygrad_xor.testing import check_gradient, check_model

SAMPLES = list(awkward.samples())


@pytest.mark.parametrize(
    ("name", "f", "x", "slope", "is_visible"), SAMPLES, ids=[f"{s[0]} at {s[2]}" for s in SAMPLES]
)
def test_no_false_alarm_and_no_miss_on_awkward_functions(name, f, x, slope, is_visible):
    def verdict(factor):
        return check_gradient(f, x, gradient=lambda _: slope * factor).verdict

    right, wrong = verdict(1), {verdict(factor) for factor in (1.0001, 0.9999, -1, 2, 0)}
    assert right != "fail" and "pass" not in wrong
    if is_visible:
        assert (right, wrong) == ("pass", {"fail"})


@pytest.mark.parametrize(
    ("f", "x", "verdict"),
    [
        (tx.relu, 0, "kink"),
        (abs, 0, "kink"),
        (tx.sqrt, 0, "kink"),
        (lambda x: x**1.5, 0, "kink"),
        (lambda x: x + (x > 1), 1, "kink"),
        (lambda x: tx.maximum(*x), [2, 2], "kink"),
        (tx.log, -1, "outside"),
        (tx.exp, 1000, "outside"),
        (lambda x: x * x, 1e12, "pass"),
        (tx.log, 1e-7, "pass"),
        (tx.relu, -1, "pass"),
        (lambda x: tx.relu(x) + 5, -1e-3, "pass"),
        (lambda x: x * x, 0, "pass"),
        (lambda x: x**3, 0, "pass"),
        (tx.cos, 0, "pass"),
        (tx.sin, math.pi / 2, "pass"),
        (lambda x: x[0] ** 2, [3, 4], "pass"),
        (lambda x: 7, 1, "pass"),
        (tx.tanh, 25, "inconclusive"),
    ],
)
def test_verdicts(f, x, verdict):
    result = check_gradient(f, x)
    assert (result.verdict, bool(result)) == (verdict, verdict == "pass")
    assert str(result).startswith(verdict)


@pytest.mark.parametrize("f", [math.log, np.log, lambda x: x**0.5])
def test_plain_code_is_outside_whether_it_raises_or_gives_nan_or_a_complex_number(f):
    assert check_gradient(f, -1, gradient=lambda x: 1 / x).verdict == "outside"


@pytest.mark.parametrize("gradient", [lambda x: 0, lambda x: math.nan, lambda x: 1 / 0])
def test_a_tiny_slope_is_not_taken_for_zero_or_for_no_number(gradient):
    assert check_gradient(math.exp, -20, gradient).verdict == "fail"


@pytest.mark.parametrize(
    ("gradient", "expected"),
    [
        (
            lambda x: [x[1], -x[0]],
            ["x = [2.0, 3.0]", "x[1]: the gradient is -2", "slope is 2", "sign"],
        ),
        (lambda x: [4 * x[1], 4 * x[0]], ["4 times", "constant factor"]),
        (lambda x: [0, x[0]], ["x[0]", "is zero"]),
    ],
)
def test_a_failure_gives_the_point_the_argument_both_numbers_and_a_hint(gradient, expected):
    report = str(check_gradient(lambda x: x[0] * x[1], [2, 3], gradient))
    assert [part for part in expected if part not in report] == []


def test_no_hint_is_made_up_where_there_is_no_pattern():
    assert check_gradient(math.sin, 1.3, gradient=math.exp).hints == []


def test_hand_written_numpy_gets_its_array():
    assert check_gradient(lambda w: w @ w, np.array([1, 2]), gradient=lambda w: 2 * w)


def test_the_wrong_rule_is_named_deep_in_an_expression():
    cube = primitive("cube", lambda x: x**3, lambda x, out: 2 * x * x)
    result = check_gradient(lambda x: tx.tanh(cube(x[0].sin()) * x[1]), [1, 2])
    assert result.verdict == "fail" and "the rule of cube is wrong" in str(result)


def test_a_cut_graph_and_a_kink_that_cancels_are_explained():
    assert "detach" in str(check_gradient(lambda x: x * x.detach(), 3))
    result = check_gradient(lambda x: x.relu() + tx.log1p(tx.exp(-abs(x))), 0)
    assert result.verdict == "kink" and "(0.0) is at a kink" in str(result)


def test_a_partial_that_raises_where_there_is_a_slope_fails():
    square = primitive("square", lambda x: x * x, lambda x, out: 2 * tx.sqrt(x) ** 2)
    assert "the rule of square is wrong" in str(check_gradient(square, -1))
    root = primitive("root", math.sqrt, lambda x, out: 0.5 / out)
    assert check_gradient(lambda x: root(x**4), 0).verdict == "kink"


def test_a_function_that_takes_a_gradient_itself_passes():
    assert check_gradient(lambda x: x * tx.grad(lambda y: x * y * y)(1.0), 3)


def test_a_loss_of_the_wrong_kind_is_an_error_and_no_verdict():
    with pytest.raises(ValueError, match="single Value"):
        check_model(MLP(2, [1]), XS, YS, loss=lambda p, y: [p])


POINTS = {
    "dot": [0.7, 0.4, 1.3, 0.9, 0.2],
    "logsumexp": [0.7, 0.4, 1.3],
    "cross_entropy": [0.7, 0.4, 0.3, 0.7],
    "power_term": [0.7, 0.4, 1.3, 2],
    "polygamma": [1, 0.7],
    "acosh": [1.7],
}
# These inputs take whole numbers only, or only ever constants: they have no slope to measure.
DISCRETE = {("power_term", 3), ("polygamma", 0)}
# A shift of all of softmax's scores has no effect, so this slope is 0 by design and not locally.
RULES = [
    (op, position)
    for op in TABLE.values()
    for position in range(len(op.partials or POINTS[op.name]))
    if (op.name, position) not in DISCRETE | {("shifted", 1)} and op.name != "variable"
]


@pytest.mark.parametrize(("op", "position"), RULES, ids=str)
def test_each_partial_is_right_and_corrupting_it_is_caught_and_named(op, position, monkeypatch):
    point = POINTS.get(op.name, [0.7, 0.4, 1.3][: len(op.partials)])

    def f(x):
        return op(*point[:position], x, *point[position + 1 :]) + 3 * x

    def corrupt(slope):
        return slope * 1.0001 if slope else 1e-4

    assert check_gradient(f, point[position])
    partials, gradient = list(op.partials), op.gradient
    if gradient:

        def wrong(*args):
            return [corrupt(s) if i == position else s for i, s in enumerate(gradient(*args))]

        monkeypatch.setattr(op, "gradient", wrong)
    else:
        right = partials[position]
        partials[position] = lambda *args: corrupt(right(*args))
        monkeypatch.setattr(op, "partials", partials)
    result = check_gradient(f, point[position])
    if op.name in ("mod", "floordiv"):  # between two jumps, the checker will not call it a failure
        assert not result
    else:
        assert f"the rule of {op.name} is wrong: for input {position}" in str(result)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda x: [x, x], 1), "single number.*list of 2"),
        ((lambda x: None, 1), "must return a number"),
        ((lambda x: x + random.random(), 1), "different values on each call"),
        ((sum, [1, 2], lambda x: [1]), "wrong length: 1, where x has 2"),
        ((sum, [1, 2], lambda x: [[1], [1]]), "flat numbers"),
        ((sum, []), "empty"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        check_gradient(*arguments)


@pytest.mark.parametrize("epochs", [1, 500])
@pytest.mark.parametrize(
    ("activation", "loss", "outputs"),
    [("tanh", "mse", 1), ("relu", "bce_with_logits", 1), ("gelu", "cross_entropy", 2)],
)
def test_a_right_model_passes_before_and_after_training(activation, loss, outputs, epochs):
    xs = np.random.default_rng(0).normal(size=(12, 2))
    ys = xs[:, 0] * xs[:, 1] > 0
    model = MLP(2, [4, outputs], activation=activation, seed=0)
    tx.fit(model, xs, ys, loss=loss, epochs=epochs)
    before = weights(model), grads(model)
    assert check_model(model, pd.DataFrame(xs), pd.Series(ys), loss).verdict == "pass"
    assert (weights(model), grads(model)) == before


def test_a_wrong_model_fails_by_parameter_name():
    square = primitive("square", lambda x: x * x, lambda x, out: x)

    class Curve(Module):
        def __init__(self):
            self.bend, self.offset = Value(1.5), Value(0.5)

        def __call__(self, x):
            return square(self.bend) * x[0] + self.offset

    result = check_model(Curve(), XS, YS)
    assert {name: found.verdict for name, found in result.arguments.items()} == {
        "bend": "fail",
        "offset": "pass",
    }
    assert "bend: the gradient is" in str(result) and "rule of square" in str(result)


def test_ctrl_c_during_a_check_leaves_the_weights_as_found():
    model = MLP(2, [2, 1], seed=0)
    before = weights(model)

    def loss(prediction, target):
        if weights(model) != before:
            raise KeyboardInterrupt
        return tx.mse(prediction, target)

    with pytest.raises(KeyboardInterrupt):
        check_model(model, XS, YS, loss)
    assert weights(model) == before


def test_noise_that_looks_flat_at_first_is_inconclusive():
    def f(x):
        return math.sqrt(x + 1) - math.sqrt(x)

    x = 8556561673.131259
    assert check_gradient(f, x, lambda x: -0.25 * x**-1.5).verdict in ("pass", "inconclusive")


def test_a_ripple_that_only_autodiff_can_see_is_no_false_alarm():
    assert check_gradient(lambda x: x + x.sin(), 1e20).verdict == "inconclusive"
