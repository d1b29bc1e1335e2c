import array
import collections
import itertools
import math
import random
from functools import partial
from types import SimpleNamespace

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


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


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
        (lambda x: (x - 1) ** 2, 1, "pass"),
        (rosenbrock, np.ones(2), "pass"),
        (rosenbrock, np.ones(50), "pass"),
        (lambda x: [x, x], 1e308, "pass"),
        (lambda x: 1e-20 * (x > 1), 1, "inconclusive"),  # so small a jump may be rounding
        (tx.cos, 0, "pass"),
        (tx.sin, math.pi / 2, "pass"),
        (lambda x: x[0] ** 2, [3, 4], "pass"),
        (lambda x: 7, 1, "pass"),
        (tx.tanh, 25, "inconclusive"),
        (lambda x: x[0] + tx.tanh(x[1]), [1, 25], "pass"),
        (lambda x: 3 * x[0] if x[0] == x[1] else tx.log(-1), [1, 1], "kink"),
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


@pytest.mark.parametrize("container", [iter, tuple, collections.deque, partial(array.array, "d")])
def test_a_gradient_may_be_any_sequence(container):
    assert check_gradient(math.prod, range(2, 4), lambda x: container(x[::-1]))


def test_a_scalar_of_numpy_compares_as_one():
    wrong = primitive("wrong", lambda x: x, lambda x, out: 2.0)

    def f(r):
        return r if ~(r > 1) else wrong(r)

    assert "rule of wrong" in str(check_gradient(f, np.float64(5)))


def test_a_single_slope_is_told_of_a_round_factor():
    assert "0.5 times the slope" in str(check_gradient(lambda x: x * x, 3, lambda x: x))
    assert "0.333333 times the slope" in str(check_gradient(lambda x: x**3, 2, lambda x: x * x))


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
    "acosh_slope": [1.7],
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
    assert f"the rule of {op.name} is wrong: for input {position}" in str(result)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda x: [x, x], 1, lambda x: 1), "gradient of f.x..0. in x is missing"),
        ((lambda p: p["a"], {"a": 1}, lambda p: {"b": 1}), r'in x\["a"\] is missing'),
        ((sum, [1, 2], lambda x: [1, None]), "not all numbers"),
        ((abs, 1, lambda x: "1"), "not all numbers"),
        ((sum, [1, math.inf]), r"x\[1\]: expected a finite"),
        ((sum, [1, 2], [1, 1]), "gradient must be a function"),
        ((lambda x: None, 1), "must return a number"),
        ((lambda x: x + random.random(), 1), "different values on each call"),
        ((sum, []), "empty"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        check_gradient(*arguments)


@pytest.mark.parametrize(("slopes", "shape"), [([1], "(1,)"), ([[1], [1]], "(2, 1)"), (1, "()")])
def test_a_gradient_of_the_wrong_shape_fails(slopes, shape):
    result = check_gradient(sum, [1, 2], lambda x: slopes)
    assert result.verdict == "fail" and f"wrong shape, {shape} for (2,)" in str(result)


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


def test_our_rule_at_a_corner_of_its_operation_is_a_convention_and_no_fault():
    assert check_gradient(lambda x: tx.clip(x, 1, 1), 1).verdict in ("kink", "pass")


@pytest.mark.parametrize("gap", [1e-5, 1e-6, 3e-7, 1e-7, 1e-8])
def test_rounding_that_changes_smoothly_is_no_false_alarm(gap):
    def slope(x):
        return -x / math.sqrt((1 - x) * (1 + x))

    assert check_gradient(lambda x: math.sqrt(1 - x * x), 1 - gap, slope).verdict != "fail"


@pytest.mark.parametrize(
    ("f", "slope", "verdict"),
    [
        (lambda x: x % 0.4, 1, "pass"),
        (lambda x: x % 0.4, 1.0001, "fail"),
        (lambda x: x % 0.4, 2, "inconclusive"),
        (math.floor, 1e-4, "fail"),
        (math.floor, -1, "inconclusive"),
        (lambda x: (x + 1e15) - 1e15, 1, "inconclusive"),
        (lambda x: (x + 1e15) - 1e15 + x * x, 2.4, "inconclusive"),
    ],
)
def test_between_two_jumps_a_slope_fails_unless_the_jumps_could_hold_it(f, slope, verdict):
    assert check_gradient(f, 0.7, lambda x: slope).verdict == verdict


@pytest.mark.parametrize(
    ("bounds", "verdict"), [(0, "pass"), (3, "inconclusive"), (8, "inconclusive"), (40, "fail")]
)
def test_a_failure_is_ten_error_bounds_off(bounds, verdict):
    def check(slope):
        return check_gradient(lambda x: 1e6 + math.sin(30 * x), 1, lambda x: slope)

    found = check(0).arguments["x"]
    assert check(30 * math.cos(30) + bounds * found.error).verdict == verdict


@pytest.mark.parametrize(("offset", "verdict"), [(1e6, "pass"), (1e10, "inconclusive")])
def test_a_pass_needs_five_digits(offset, verdict):
    assert check_gradient(lambda x: offset + math.sin(x), 1, math.cos).verdict == verdict


@pytest.mark.parametrize(("error", "verdict"), [(1e-7, "pass"), (1e-5, "fail")])
def test_an_error_fails_only_if_float32_data_could_not_cause_it(error, verdict):
    assert check_gradient(math.sin, 1, lambda x: math.cos(x) * (1 + error)).verdict == verdict


def decayed(rate):
    integrate = pytest.importorskip("scipy.integrate")
    return integrate.solve_ivp(lambda t, y: -rate * y, (0, 2), [1.0], rtol=1e-6).y[0, -1]


def cube_root(a):
    optimize = pytest.importorskip("scipy.optimize")
    return optimize.brentq(lambda x: x**3 - a, 0, 5, xtol=1e-6)


@pytest.mark.parametrize(
    ("f", "gradient"),
    [(decayed, lambda k: -2 * math.exp(-2 * k)), (cube_root, lambda a: a ** (-2 / 3) / 3)],
)
def test_the_exact_slope_of_a_solver_passes_or_is_told_to_set_a_tolerance(f, gradient):
    for x in 0.1, 1.0, 2.0:
        result = check_gradient(f, x, gradient)
        assert result or "tolerance" in str(result)
        assert check_gradient(f, x, gradient, tolerance=1e-3)


@pytest.mark.parametrize("x", [15, 16, 17.5])
def test_a_stride_over_the_whole_tail_is_no_false_alarm(x):
    result = check_gradient(math.tanh, x, lambda x: math.cosh(x) ** -2)
    assert result.verdict == "inconclusive" and not result.is_disputed


@pytest.mark.parametrize(
    ("factor", "tolerance", "verdict"),
    [(1.005, 1e-2, "pass"), (1.011, 1e-2, "fail"), (1, 1e-17, "inconclusive")],
)
@pytest.mark.parametrize("x", [1.0, np.linspace(-1, 1, 100)], ids=["one", "many"])
def test_tolerance_is_the_smallest_error_that_a_pass_rules_out(x, factor, tolerance, verdict):
    result = check_gradient(
        lambda x: np.sin(x).sum(), x, lambda x: factor * np.cos(x), tolerance=tolerance
    )
    assert result.verdict == verdict
    assert not result or (factor - 1 <= result.resolution * 1.01 and "resolution" in str(result))


@pytest.mark.parametrize(
    "options", [{"tolerance": 0}, {"tolerance": 2}, {"vjp": 1}, {"gradient": abs, "vjp": abs}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        check_gradient(tx.sin, 1, **options)


def only_positive(x):
    if x < 0:
        raise ValueError("x must be positive")
    return x


@pytest.mark.parametrize(
    "f",
    [
        only_positive,
        lambda x: math.sqrt(x),
        lambda x: sum(map(math.log, [x])),
        lambda x: SimpleNamespace(act=math.log).act(x),
        lambda x: np.linalg.cholesky([[x]]),
        lambda x: (torch := pytest.importorskip("torch")).linalg.cholesky(torch.tensor([[x]])),
        lambda x: 1 / (x + 1),
        lambda x: tx.grad(tx.sqrt)(x + 1),
    ],
)
def test_an_exception_about_numbers_means_outside(f):
    assert check_gradient(f, -1, lambda x: 1).verdict == "outside"


def unpacks(x):
    a, b = [x]
    return a + b


@pytest.mark.parametrize(
    "f",
    [
        unpacks,
        lambda x: np.ones(2) @ np.ones(3) / math.sqrt(2),
        lambda x: np.dot(np.ones(2) / math.sqrt(3), np.ones(3)),
        lambda x: np.ones(2).reshape(3),
        lambda x: np.stack([np.ones(2), np.ones(3)]),
        lambda x: tx.dot([x], [x, x]),
        lambda x: [x][1],
    ],
)
def test_a_bug_in_f_is_raised(f):
    with pytest.raises((ValueError, IndexError)):
        check_gradient(f, -1, lambda x: 1)


def test_variables_compare_by_number_only_while_f_runs():
    kept = []
    check_gradient(lambda x: kept.append((x, x[0] == x[1])) or x[0], [1, 1])
    (a, b), were_equal = kept[0]
    assert were_equal and a != b


def test_rare_randomness_is_not_taken_for_a_wrong_gradient():
    calls = itertools.count()
    with pytest.raises(ValueError, match="different values"):
        check_gradient(lambda x: x + (next(calls) % 15 == 14), 0.3, lambda x: 2)


class Scaled(Module):
    """A network whose output goes through `finish`, beside one more weight."""

    def __init__(self, finish, hidden=20):
        self.net, self.gain, self.finish = MLP(2, [hidden, 1], seed=0), Value(0.5), finish

    def __call__(self, x):
        return self.net(x) * self.finish(self.gain)


def test_a_large_model_is_checked_in_a_few_passes_and_its_fault_is_narrowed_down():
    calls = []
    same = primitive("same", lambda x: calls.append(x) or x, lambda x, out: 1.0)
    assert check_model(Scaled(same, hidden=100), XS[:1], YS[:1]) and len(calls) < 200
    off = primitive("off", lambda x: x, lambda x, out: 1.0001)
    result = check_model(Scaled(off), XS, YS)
    assert [name for name, found in result.arguments.items() if found.verdict != "pass"] == ["gain"]
    assert "fail in 1 of 82 entries" in str(result) and "rule of off" in str(result)


@pytest.mark.parametrize("offset", [3e9, 3e10])
def test_a_model_whose_loss_hides_its_slopes_does_not_pass(offset):
    result = check_model(MLP(2, [2, 1], seed=0), XS, YS, lambda p, y: tx.sin(9 * p) + 9 * offset)
    assert result.verdict == "inconclusive"


def test_a_random_model_is_told_so():
    with pytest.raises(ValueError, match="model is random"):
        check_model(Scaled(lambda gain: gain * random.random(), hidden=2), XS, YS)


@pytest.mark.parametrize(
    ("f", "x", "slope", "verdict"),
    [
        (lambda x: x, 1, 1 + 1e-10, "pass"),
        (lambda x: x + 1e-4 * abs(x - 1), 1, 1, "kink"),
        (lambda x: x + 1e-12 * math.sin(1e8 * x), 1.5, 1, "fail"),
        (lambda x: 1e6 + math.sin(x) + 1e-4 * max(x - 1, 0), 1, math.cos(1), "kink"),
        (lambda x: 1e9 + math.cos(x), 1e-7, 0, "inconclusive"),
        (lambda x: 1e30 + math.sin(x), 1, 0, "inconclusive"),
        (lambda x: (math.sin(x) + 1e14 - 1e14) * x, 1.62, 0.919118, "inconclusive"),
    ],
    ids=["rounding", "faint kink", "ripple", "one side", "noisy top", "drowned", "two-way jumps"],
)
def test_verdicts_on_formulas_near_the_limits(f, x, slope, verdict):
    assert check_gradient(f, x, lambda x: slope).verdict == verdict


@pytest.mark.parametrize("x", [1.08e-8, 1.34e-8, 2e-8, 3.9e-8, 1e-7, 1e-6])
def test_cancellation_that_leaves_one_digit_is_no_false_alarm(x):
    result = check_gradient(lambda x: (1 - math.cos(x)) / x**2, x, lambda x: -x / 12)
    assert result.verdict == "inconclusive"


def test_a_point_just_beside_a_jump_is_no_false_alarm():
    def f(x):
        return (1 - math.cos(x - 1e-4)) / (x - 1e-4) ** 2

    assert check_gradient(f, 1e-4 + 1.06e-8, lambda x: (1e-4 - x) / 12).verdict == "inconclusive"


@pytest.mark.parametrize(
    "f", [lambda x: x * 1e16 + x - x * 1e16, lambda x: (x - 0.3) * 2**60 - (x - 0.3) * 2**60 + x]
)
def test_a_slope_that_rounding_takes_from_autodiff_is_neither_a_pass_nor_a_fault(f):
    assert check_gradient(f, 0.3).verdict == "inconclusive"


@pytest.mark.parametrize("gradient", [None, lambda x: 3 * (x - 1) ** 2])
def test_a_jump_of_rounding_right_at_the_point_is_no_kink(gradient):
    result = check_gradient(lambda x: x**3 - 3 * x**2 + 3 * x - 1, 0.9999901615806505, gradient)
    assert result.verdict in ("pass", "inconclusive")


def dropped_by_pandas(x):
    return pd.DataFrame({"a": x}).sum(numeric_only=True).sum()


@pytest.mark.parametrize(
    ("f", "numbers"),
    [
        (dropped_by_pandas, "3 on plain numbers, but 0 under"),
        (lambda x: sum(v for v in x if isinstance(v, float)), "3 on plain numbers, but 0 under"),
        (lambda x: x[0] if isinstance(x[0], float) else x, "nan on plain numbers, but 2 under"),
    ],
)
def test_a_value_that_differs_under_autodiff_is_a_failure_with_that_cause(f, numbers):
    result = check_gradient(f, np.array([1.0, 2.0]))
    assert result.verdict == "fail" and numbers in str(result)


def test_the_slope_is_measured_on_plain_numbers_even_where_the_values_agree():
    assert check_gradient(dropped_by_pandas, np.array([1.0, -1.0])).verdict == "fail"


def test_float32_data_and_a_branch_for_values_alone_do_not_spoil_a_pass():
    data = np.float32([0.3, 1.7])
    assert check_gradient(lambda x: np.sum(np.sin(x * data)), 0.7).resolution < 1e-6
    assert check_gradient(lambda x: x.exp() if x > 0 else 1 + x + x * x / 2, 0)
