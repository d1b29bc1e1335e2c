"""Checks of functions of arrays: real signatures, many inputs, and floats with few digits."""

import math
from collections import namedtuple

import numpy as np
import pytest
from testing.gradient import layers

import tinygrad_xor as tx
from tinygrad_xor.testing import check_gradient

SQUARE, OTHER = np.random.default_rng(0).normal(size=(2, 7, 7))
WIDE = np.random.default_rng(1).normal(size=(20, 40))


def sines(w):
    return np.sin(w).sum()


def named(result, verdict="fail"):
    return [name for name, found in result.arguments.items() if found.verdict == verdict]


def counted(f):
    def counting(x):
        counting.calls += 1
        return f(x)

    counting.calls = 0
    return counting


@pytest.mark.parametrize("make", layers.LAYERS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_right_layers_pass(make, dtype):
    for seed in range(3):
        f, x, vjp = make(np.random.default_rng(seed))
        result = check_gradient(f, {name: a.astype(dtype) for name, a in x.items()}, vjp=vjp)
        # In float32, a relu's kink can be too close for the few digits to show a slope before it.
        unclear = 1 if (make, dtype) == (layers.two_layer_net, np.float32) else 0
        assert result or (unclear and result.verdict == "inconclusive"), result
        assert len(named(result, "pass")) >= sum(a.size for a in x.values()) - unclear
        assert ("float32" in str(result)) == (dtype is np.float32)


@pytest.mark.parametrize("make", layers.LAYERS)
def test_each_planted_bug_is_found_in_its_own_array_and_entry(make):
    f, x, vjp = make(rng := np.random.default_rng(0))
    for name, index, factor in layers.bugs(rng, f, x, vjp):
        result = check_gradient(f, x, vjp=layers.planted(vjp, name, index, factor))
        assert result.arrays == {f'x["{key}"]': "fail" if key == name else "pass" for key in x}
        if index is ...:
            assert "is 1.001 times the slope" in str(result)
        else:
            assert named(result) == [f'x["{name}"]{list(index)}']


def test_800_inputs_take_far_fewer_calls_than_one_pair_each():
    right, wrong = counted(sines), counted(sines)
    assert check_gradient(right, WIDE, np.cos) and right.calls < 100
    result = check_gradient(wrong, WIDE, lambda w: 2 * np.cos(w))
    assert "fail in at least 4 of 800 entries" in str(result) and wrong.calls < 1000
    assert len(named(result, "inconclusive")) == 796  # what was not reached does not pass


def test_many_single_numbers_move_together_as_an_array_does():
    f = counted(lambda p: sum(map(math.sin, p.values())))
    x = dict(enumerate(WIDE[0].tolist()))
    result = check_gradient(f, x, lambda p: {key: math.cos(v) for key, v in p.items()})
    assert result.arrays == {"the single numbers": "pass"} and f.calls < 2 * len(x)


def test_each_wrong_array_gets_its_own_hint():
    f, x, vjp = layers.two_layer_net(np.random.default_rng(0))
    result = check_gradient(f, x, vjp=lambda p, up: vjp(p, -up))
    assert result.hints == [f'in x["{name}"], the gradient has the wrong sign' for name in x]


def test_errors_that_cancel_in_a_sum_and_a_nan_are_each_located():
    def gradient(w):
        slopes = np.cos(w)
        slopes[3, 4], slopes[3, 5], slopes[17, 3] = slopes[3, 5], slopes[3, 4], math.nan
        return slopes

    assert named(check_gradient(sines, WIDE, gradient)) == ["x[3, 4]", "x[3, 5]", "x[17, 3]"]


def test_a_kink_is_located_and_does_not_hide_a_wrong_entry():
    x = np.arange(-10.0, 90.0)
    assert named(check_gradient(lambda w: abs(w).sum(), x, np.sign), "kink") == ["x[10]"]
    assert named(check_gradient(lambda w: abs(w).sum(), x, lambda w: np.sign(w) * (w != 50))) == [
        "x[60]"
    ]


@pytest.mark.parametrize(
    ("f", "x", "gradient"),
    [
        (lambda w: (w * w).sum() + 1, np.zeros(50), lambda w: 2 * w),
        (lambda w: np.maximum(w, 0).sum(), -np.ones(50), lambda w: 0 * w),
        (lambda w: np.log(w).sum(), np.logspace(-9, 9, 50), lambda w: 1 / w),
        (lambda w: (w * w).sum(), 1e12 * SQUARE, lambda w: 2 * w),
        (lambda w: w[0], np.zeros(2), lambda w: [1, 0.1 + 0.2 - 0.3]),
        (lambda w: w.__imul__(2).sum(), SQUARE, lambda w: w.__imul__(0) + 2),
    ],
    ids=["minimum", "flat", "mixed sizes", "huge", "rounded zero", "in place"],
)
def test_right_gradients_at_awkward_arrays_pass(f, x, gradient):
    assert check_gradient(f, x, gradient)


def test_a_small_array_beside_a_large_one_is_still_held_to_what_can_be_measured():
    def check(factor, tolerance=None):
        def gradient(p):
            return [np.cos(p[0]), factor * 1e-4 * np.cos(p[1])]

        return check_gradient(
            lambda p: sines(p[0]) + 1e-4 * sines(p[1]),
            [SQUARE, OTHER],
            gradient,
            tolerance=tolerance,
        )

    assert check(1) and check(1.001).arrays == {"x[0]": "pass", "x[1]": "fail"}
    assert check(1.1, tolerance=0.01).verdict == "fail"


def test_an_array_is_judged_on_its_own_scale_unless_it_is_negligible():
    def check(steep):
        return check_gradient(
            lambda p: 1e10 + steep * p[0].sum() + sines(30 * p[1]),
            [SQUARE[0], OTHER[0]],
            lambda p: [np.full(7, steep), 30 * np.cos(30 * p[1])],
        ).arrays

    assert check(2e4) == {"x[0]": "pass", "x[1]": "inconclusive"}
    assert check(2e6) == {"x[0]": "pass", "x[1]": "pass"}


@pytest.mark.parametrize("size", [3, 7])
@pytest.mark.parametrize(
    ("slip", "hint"),
    [
        (lambda g, w: g.T, "is transposed"),
        (lambda g, w: g - 0.2 * w, None),
        (lambda g, w: g / 3, "0.333333 times the slope"),
        (lambda g, w: g.sum(0), "wrong shape"),
        (lambda g, w: g + w * w, None),
    ],
)
def test_the_likely_cause_is_named(slip, hint, size):
    result = check_gradient(sines, SQUARE[:size, :size], lambda w: slip(np.cos(w), w))
    assert result.verdict == "fail"
    assert [hint in text for text in result.hints] == [True] * bool(hint), result


def test_a_transposed_matrix_that_is_not_square_is_named():
    assert "(40, 20) for (20, 40): is it transposed" in str(
        check_gradient(sines, WIDE, lambda w: np.cos(w).T)
    )
    result = check_gradient(sines, WIDE, lambda w: np.cos(w).T.reshape(w.shape))
    assert result.hints == ["the gradient is transposed"]


def test_a_forgotten_regulariser_fails_each_array_that_lacks_it():
    f, x, vjp = layers.two_layer_net(np.random.default_rng(0), forgotten=0.05)
    verdicts = check_gradient(f, x, vjp=vjp).arrays
    assert verdicts == {f'x["{name}"]': "fail" if "w" in name else "pass" for name in x}


@pytest.mark.parametrize("f", [sines, np.sin])
@pytest.mark.parametrize(
    "slip",
    [
        np.ones_like,
        lambda up: np.minimum(up, 0),
        lambda up: np.maximum(up, 0),
        abs,
        lambda up: -abs(up),
        lambda up: np.clip(up, -5, 5),
        lambda up: up * (abs(up) > 1),
    ],
    ids=["ignored", "only negative", "only positive", "abs", "minus abs", "clipped", "only large"],
)
def test_a_backward_pass_must_be_in_proportion_to_its_upstream_gradient(f, slip):
    result = check_gradient(f, SQUARE[0], vjp=lambda x, up: slip(up) * np.cos(x))
    assert result.verdict == "fail" and "not in proportion to its upstream" in str(result)


def test_a_relu_that_is_masked_by_its_upstream_gradient_fails():
    def check(vjp):
        return check_gradient(lambda x: np.maximum(x, 0), np.array([-1.0, 2.0]), vjp=vjp).verdict

    assert check(lambda x, up: up * (x > 0)) == "pass"
    assert check(lambda x, up: up * (up > 0)) == check(lambda x, up: (x > 0) * (up > 0) * up)
    assert check(lambda x, up: up * (up > 0)) == "fail"


def test_a_backward_pass_that_adds_to_its_last_result_is_told_so():
    total = np.zeros(2)

    def backward(x, up):
        return total.__iadd__(up * np.cos(x))

    result = check_gradient(np.sin, np.ones(2), vjp=backward)
    assert result.verdict == "fail" and "earlier call" in str(result)


def test_a_formula_may_refuse_the_points_and_upstreams_that_the_checker_chose():
    def backward(x, up):
        assert ((x >= 0) & (x <= 1)).all() and abs(up).max() < 10
        return np.exp(x) * up

    assert check_gradient(np.exp, np.array([0, 0.5, 1]), vjp=backward)


def test_a_formula_that_is_wrong_only_at_x_fails():
    def gradient(x):
        return (x != 0) / (1 + np.exp(-x))

    assert (
        len(named(check_gradient(lambda x: np.logaddexp(0, x).sum(), np.zeros(3), gradient))) == 3
    )


def test_a_large_upstream_that_overflows_is_no_false_alarm():
    assert check_gradient(np.exp, 709.0, vjp=lambda x, up: up * np.exp(x))
    assert check_gradient(lambda x: 500 * x, np.float16([1, 2]), vjp=lambda x, up: 500 * up)


@pytest.mark.parametrize(
    ("large", "small", "offset"), [(1e12, 1, 0), (1e100, 1, 0), (1, 1e-10, 0), (1e6, 1, 1e6)]
)
def test_a_strong_output_does_not_hide_a_faint_one(large, small, offset):
    def f(v):
        return np.array([large * v[0], offset + small * v[0] * v[1]])

    def verdicts(share):
        def jacobian(v):
            return np.array([[large, 0], [share * small * v[1], small * v[0]]])

        x = np.array([1.0, 2.0])
        by_vjp = check_gradient(f, x, vjp=lambda v, up: up @ jacobian(v))
        return {check_gradient(f, x, jacobian).verdict, by_vjp.verdict}

    assert (verdicts(1), verdicts(0), verdicts(1.01)) == ({"pass"}, {"fail"}, {"fail"})


def test_a_strong_output_does_not_hide_a_wrong_rule_or_a_constant_output():
    double = tx.primitive("double", lambda x: 2 * x, lambda x, out: 3.0)
    assert "rule of double" in str(check_gradient(lambda x: [1e12 * x, double(x)], 1))
    assert check_gradient(lambda x: [1e12 * x, 5.0], 1, lambda x: [1e12, 1]).verdict == "fail"
    assert check_gradient(lambda x: [1e12 * x, 0.0], 1, lambda x: [1e12, 1]).verdict == "fail"


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_outputs_far_out_in_a_tail_are_no_false_alarm(dtype):
    def backward(x, up):
        return up * (1 - 1 / (1 + np.exp(x)))  # in the tail, this loses every digit

    x = np.linspace(-60, 5, 20).astype(dtype)
    assert check_gradient(lambda x: np.log1p(np.exp(x)), x, vjp=backward)


def test_the_indexes_that_max_pooling_returns_do_not_spoil_a_pass():
    def pool(x):
        return x.max(1), x.argmax(1)

    def check(factor):
        def backward(x, up):
            return factor * up[0][:, None] * (x == x.max(1, keepdims=True))

        return check_gradient(pool, np.array([[1.5, -0.3, 0.6], [-1.1, -1.4, 0.4]]), vjp=backward)

    assert check(1) and check(1.001).verdict == "fail"


def test_a_float32_constant_is_no_false_alarm():
    s = np.float32(1.7)
    assert check_gradient(lambda w: (w[0] / s) ** 2, np.ones(1), lambda w: 2 * w / s**2)


@pytest.mark.parametrize("columns", [3, 40])
def test_least_squares_on_float32_data_is_no_false_alarm(columns):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, columns)).astype(np.float32)
    ys = rng.normal(size=200).astype(np.float32)

    def verdict(w, factor=1.0):
        def gradient(w):
            return 2 * factor * (rows.T @ rows @ w - rows.T @ ys)

        return check_gradient(lambda w: ((rows @ w - ys) ** 2).sum(), w, gradient).verdict

    start = rng.normal(size=columns)
    best = np.linalg.lstsq(rows.astype(float), ys.astype(float), rcond=None)[0]
    assert (verdict(start), verdict(start, 1.0001)) == ("pass", "fail")
    assert verdict(best) != "fail"
    assert verdict(start / 100) == "pass"  # here the rounding of rows.T @ ys is what counts


def test_a_backward_pass_may_read_what_the_forward_pass_stored():
    stored = {}

    def forward(x):
        return stored.update(y=np.round(x) + x * x, x=x) or stored["y"]

    assert check_gradient(forward, np.array([1.0, 2.0]), vjp=lambda _, up: 2 * stored["x"] * up)


def test_a_jacobian_is_checked_and_its_wrong_column_named():
    def check(jacobian):
        return check_gradient(lambda v: SQUARE @ v, OTHER[0], lambda v: jacobian)

    assert check(SQUARE) and check(SQUARE.T).verdict == "fail"
    wrong = SQUARE.copy()
    wrong[5, 2] *= 1.05
    assert named(check(wrong)) == ["x[2]"]


@pytest.mark.parametrize(
    "x", [[0.5, 2], np.array([0.5, 2]), {"a": np.array([0.5, 2]), "b": 3}], ids=type
)
def test_a_hessian_is_the_jacobian_of_a_gradient(x):
    def f(x):
        a, b = (x["a"], x["b"]) if isinstance(x, dict) else (x, 1)
        return a[0] ** 3 * tx.sin(a[1]) * b

    assert check_gradient(tx.grad(f), x, tx.hessian(f)) and check_gradient(tx.grad(f), x)
    assert check_gradient(tx.grad(f), x, tx.hessian(lambda x: 1.001 * f(x))).verdict == "fail"


@pytest.mark.parametrize("gradient", [lambda v: [v[1], v[0]], lambda v: [[v[1], v[0]]]])
def test_a_list_of_one_output_takes_a_gradient_or_a_jacobian(gradient):
    assert check_gradient(lambda v: [v[0] * v[1]], [2, 3], gradient)


def test_f_gets_the_containers_and_the_dtypes_that_it_was_given():
    Pair, seen = namedtuple("Pair", "w b"), []

    def f(p):
        seen.append(p)
        return p["pair"].w.sum() + p["pair"].b + p["rows"][1][0] + p["ints"][0]

    def gradient(p):
        return {"ints": [1], "rows": [[0, 0], [2, 0]], "pair": (np.ones((1, 2)), 1)}

    pair = Pair(np.ones((1, 2), np.float32), np.float32(2))
    x = {"pair": pair, "rows": [[1, 2], [3, 4]], "ints": np.array([1])}
    assert named(check_gradient(f, x, gradient)) == ['x["rows"][1][0]']
    kinds = {(p["pair"].w.dtype.name, type(p["pair"].b), type(p["rows"][0])) for p in seen}
    assert kinds == {("float32", np.float32, list)}


@pytest.mark.parametrize(
    ("f", "gradient"),
    [
        (lambda x: np.sin(np.float32(x)), math.cos),
        (lambda x: float(np.sin(np.float32(x))), math.cos),
        (math.sin, lambda x: np.cos(np.float32(x))),
        (math.sin, lambda x: np.cos(np.float32(x)).item()),
    ],
)
def test_float32_passes_at_a_resolution_that_is_stated_and_true(f, gradient):
    result = check_gradient(f, 1.1, gradient)
    assert result and f"float32, the resolution is {result.resolution:.1e}" in str(result)
    assert result.resolution < 1e-4
    factor = 1 + 1.1 * result.resolution
    assert not check_gradient(f, 1.1, lambda x: gradient(x) * factor)
    assert check_gradient(f, 1.1, lambda x: gradient(x) * np.float32(1.001)).verdict == "fail"
    assert "larger tolerance" in str(check_gradient(f, 1.1, gradient, tolerance=1e-8))


@pytest.mark.parametrize(
    ("f", "x", "gradient"),
    [
        (math.sin, 1000.1, lambda x: np.cos(np.float32(x))),
        (math.tanh, 4.5, lambda x: np.float32(1) - np.square(np.tanh(np.float32(x)))),
        (lambda x: np.log(1 + np.exp(x)), np.float32(-12), lambda x: 1 / (1 + np.exp(-x))),
        (np.sin, np.float16(0.5), np.cos),
    ],
)
def test_the_rounding_of_short_floats_is_no_false_alarm(f, x, gradient):
    assert check_gradient(f, x, gradient).verdict != "fail"


@pytest.mark.parametrize("x", [0.7, 1.5])
def test_cancellation_that_leaves_24_digits_is_not_taken_for_float32(x):
    assert str(check_gradient(lambda x: (x + 1e9) - 1e9, x, lambda x: 1)) == f"pass at x = {x}"


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_function_that_only_its_own_rounding_makes_flat_is_no_false_alarm(dtype):
    def check(gradient):
        return check_gradient(
            lambda x: np.log(np.cos(x * x * np.sqrt(x))), dtype(5e-7), gradient
        ).verdict

    assert check(lambda x: -2.5 * x**1.5 * np.tan(x**2.5)) == "inconclusive"
    assert check(lambda x: 1e-3) == "fail"


def test_a_flat_stretch_passes_in_float32():
    assert check_gradient(lambda x: np.maximum(x, 0) + np.float32(5), np.float32(-0.1), lambda x: 0)


def test_float32_that_shows_no_digit_of_the_slope_does_not_pass():
    assert not check_gradient(lambda x: 1e5 + np.sin(x), np.float32(1), np.cos)


@pytest.mark.parametrize("size", [20, 800])
@pytest.mark.parametrize(
    "slip", [lambda g, w: g * 1.001, lambda g, w: g + 1e-3 * w], ids=["factor", "penalty"]
)
def test_in_float32_a_faint_error_in_every_entry_adds_up(slip, size):
    x = WIDE.flatten()[:size].astype(np.float32)
    result = check_gradient(lambda w: np.float32(100) + sines(w), x, lambda w: slip(np.cos(w), w))
    assert not result and "along a direction" in str(result)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_tiny_weights_that_crowd_the_kinks_together_are_no_false_alarm(dtype):
    for seed in range(3):
        rows, w = np.random.default_rng(seed).normal(size=(2, 8, 8)).astype(dtype)
        signs = np.sign(rows)

        def f(w, rows=rows, signs=signs):
            return 100 + (signs * np.maximum(rows @ w, 0)).sum()

        def gradient(w, rows=rows, signs=signs):
            return rows.T @ (signs * (rows @ w > 0))

        verdict = check_gradient(f, w * dtype(1e-5), gradient).verdict
        assert verdict == "pass" or (dtype is np.float32 and verdict != "fail")


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_custom_backward_pass_of_another_library_is_checked_in_one_line(library):
    pytest.importorskip(library)
    f, x, vjp = layers.gated(np.random.default_rng(0))

    def check(vjp):
        if library == "jax":
            return check_gradient(*layers.as_jax(f, x, vjp))
        layer, tensors = layers.as_torch(f, x, vjp)
        return check_gradient(lambda tensors: layer(*tensors), tensors)

    assert check(vjp)
    wrong = named(check(layers.planted(vjp, "w", (2, 3), 1.05)))
    assert wrong == ['x["w"][2, 3]' if library == "jax" else "x[1][2, 3]"]


def test_tensors_reach_a_formula_as_tensors_and_are_left_alone():
    torch = pytest.importorskip("torch")
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    assert check_gradient(lambda t: t.sin().sum(), x, lambda t: t.cos())
    assert check_gradient(
        lambda t: t.sin().sum(), x, lambda t: torch.autograd.grad(t.sin().sum(), t)[0]
    )
    with torch.no_grad():
        assert check_gradient(lambda p: p[0].sin(), [torch.arange(3), x])
    assert check_gradient(lambda t: t * t.detach(), x).verdict == "fail" and x.grad is None
    with pytest.raises(ValueError, match="tensors alone"):
        check_gradient(lambda p: p[0] * p[1], [x, 2.0])


def test_an_error_within_the_tolerance_passes_beside_one_that_is_not():
    result = check_gradient(
        lambda p: sines(p[0]) + sines(p[1]),
        [WIDE, SQUARE[0, :2]],
        lambda p: [2 * np.cos(p[0]), 1.001 * np.cos(p[1])],
        tolerance=0.01,
    )
    assert result.arrays == {"x[0]": "fail", "x[1]": "pass"}


def test_a_tolerance_lets_rounding_pass_that_no_dtype_declares():
    def f(w):
        return float(sines(w.astype(np.float32))) / 3

    assert check_gradient(f, SQUARE, lambda w: np.cos(w) / 3, tolerance=0.01)


def test_a_faint_factor_fails_in_float32_beside_an_offset_and_in_a_linear_layer():
    x = WIDE.astype(np.float32)
    assert (
        check_gradient(lambda w: 300 + sines(w), x, lambda w: 1.001 * np.cos(w)).verdict == "fail"
    )
    for seed in range(3):
        f, x, vjp = layers.convolution(np.random.default_rng(seed))
        x = {name: array.astype(np.float32) for name, array in x.items()}
        assert check_gradient(f, x, vjp=layers.planted(vjp, "b", ..., 1.001)).verdict == "fail"


def test_values_are_float64_whatever_array_they_came_from():
    assert check_gradient(lambda v: v @ v, np.ones(2, np.float32)).resolution < 1e-6
