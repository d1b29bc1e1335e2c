import math
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from support import relatively

from tinygrad_xor import (
    MLP,
    Adam,
    Value,
    exp,
    grad,
    hessian,
    jacobian,
    jit,
    jvp,
    primitive,
    sin,
    sqrt,
    value_and_grad,
)
from tinygrad_xor.transforms import derivatives


@pytest.mark.parametrize(
    ("container", "kind"), [(list, list), (tuple, tuple), (np.array, np.ndarray), (iter, list)]
)
def test_the_gradient_comes_in_the_container_of_x(container, kind):
    value, gradient = value_and_grad(lambda x: x[0] * x[1] ** 2)(container([2, 3]))
    assert (value, list(gradient), type(gradient)) == (18, [9, 12], kind)
    assert type(value) is float and all(isinstance(slope, float) for slope in gradient)


def test_further_arguments_pass_through():
    def f(x, scale, *, power):
        return scale * x**power

    assert grad(f)(2, 5, power=3) == 60
    assert hessian(f)(2, 5, power=3) == 60
    assert jvp(f, 2, 1, 5, power=3) == (40, 60)


@pytest.mark.parametrize("f", [lambda x: 7, lambda x: Value(7), lambda x: Value(3) + 4])
def test_a_function_that_ignores_its_input_has_gradient_zero(f):
    assert value_and_grad(f)([1, 2]) == (7, [0, 0])
    assert type(grad(f)(1)) is float
    assert jvp(f, 1, 1) == (7, 0)
    assert hessian(f)([1, 2]) == [[0, 0], [0, 0]]


def test_the_identity_has_slope_one():
    assert (grad(lambda x: x)(5), hessian(lambda x: x)(5), jvp(lambda x: x, 5, 2)) == (1, 0, (5, 2))


def forward(f):
    return lambda x: jvp(f, x, 1)[1]


@pytest.mark.parametrize("outer", [grad, forward])
@pytest.mark.parametrize("inner", [grad, forward])
def test_nested_transforms_keep_their_variables_apart(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x + y)(1.0))(1.0) == 1
    assert outer(lambda x: x * inner(lambda y: x * y)(2.0))(3.0) == 6
    assert outer(lambda x: inner(lambda y: x * y * y)(x))(3.0) == 12


def test_derivatives_of_any_order():
    f = lambda x: x * exp(x)  # noqa: E731
    for order in range(1, 9):
        f = grad(f)
        assert f(0.5) == relatively((0.5 + order) * math.exp(0.5))


def test_a_value_in_x_gives_a_result_that_can_be_differentiated():
    x = Value(2)
    gradient = grad(lambda v: v[0] ** 3 * v[1])([x, x])
    assert [g.data for g in gradient] == [24, 8]
    gradient[0].backward()
    assert x.grad == 36


def test_jvp_can_be_differentiated_in_its_direction():
    direction = Value(1)
    jvp(lambda x: x * x, 3, direction)[1].backward()
    assert direction.grad == 6


def test_no_grad_is_touched_and_captured_values_are_constants():
    w, zero = Value(3), Value(0)
    w.grad = 5
    assert grad(lambda x: w * x + sqrt(zero))(2) == 3  # sqrt's infinite slope is not asked for
    assert jvp(lambda x: w * x + sqrt(zero), 2, 1) == (6, 3)
    assert (w.grad, zero.grad) == (5, 0)


def test_a_change_to_data_within_f_does_not_reach_the_second_derivative():
    w = Value(3)

    def f(x):
        y = w * x * x
        w.data = 100
        return y

    assert hessian(f)(1) == 6


def test_jacobian_and_jvp_of_several_outputs():
    def f(x):
        return [x[0] * x[1], sin(x[0]), 4]

    assert jacobian(f)([2, 3]) == [[3, 2], [math.cos(2), 0], [0, 0]]
    assert jvp(f, [2, 3], [1, 10]) == ([6, math.sin(2), 4], [23, math.cos(2), 0])
    assert jacobian(lambda x: (x, x * x))(3) == (1, 6)


def test_a_primitive_has_higher_derivatives():
    hypot = primitive("hypot", math.hypot, lambda a, b, out: a / out, lambda a, b, out: b / out)
    rows = hessian(lambda x: hypot(*x))([3, 4])
    assert rows == [relatively([16 / 125, -12 / 125]), relatively([-12 / 125, 9 / 125])]
    assert jvp(lambda x: hypot(*x), [3, 4], [1, 1]) == (5, relatively(1.4))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: grad(lambda x: [x, x])(1), ValueError, "jacobian"),
        (lambda: grad(lambda x: None)(1), TypeError, "result of f"),
        (lambda: grad(sin)("1"), TypeError, "x: expected a real number"),
        (lambda: grad(len)({"w": [1, None]}), TypeError, r'x\["w"\]\[1\]: .*None'),
        (lambda: grad(len)({"w": np.array([[1, 2, math.nan]])}), ValueError, r'x\["w"\]\[0, 2\]'),
        (lambda: grad(max, 1)(1, ["a"]), TypeError, r"args\[1\]\[0\]"),
        (lambda: grad(len)(np.array([1], "M8[ns]")), TypeError, r"x\[0\]: .*datetime"),
        (lambda: grad(sin, 1)(1), TypeError, "argnums is 1"),
        (lambda: grad(max, (0, -2))(1, 2), ValueError, "twice"),
        (lambda: grad(sin, has_aux=True)(1), TypeError, r"\(number, extras\)"),
        (lambda: jvp(len, {"a": 1, "b": 2}, {"a": 1, "c": 2}), ValueError, "same keys"),
        (lambda: grad(sin)(math.nan), ValueError, "finite"),
        (lambda: jvp(sum, [1, 2], [1]), ValueError, "1 entries, but x has 2"),
        (lambda: jvp(sqrt, 0, 1), ValueError, r"sqrt\(0.0\)"),
        (lambda: jvp(lambda x: 1 / x, 1e-200, 1), OverflowError, "div"),
        (lambda: hessian(lambda x: x**1.5)(0), ValueError, "no finite slope"),
    ],
)
def test_bad_calls_say_what_is_wrong_and_leave_no_trace(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert type(grad(sin)(0)) is float


A = np.array([[1.0, 2.0], [-0.5, 3.0]])


def in_place(x):
    x += np.ones(2)
    x *= 2
    x[0] = x[0] * x[1]
    return np.sum(x**2)


UFUNCS = "exp log sqrt sin cos tan tanh arctan arcsin arccos sinh cosh arcsinh arccosh arctanh "
UFUNCS += "expm1 log1p log2 log10 abs fabs square negative reciprocal conjugate"
ARRAY_CODE = [
    in_place,
    lambda x: np.sum((x + [1.0, 1.0]) ** 2),
    lambda x: np.sum((2 * x.copy()) ** 2),
    lambda x: np.sum(x[x > 0.5] ** 2) + np.sum(x[x != 0]),
    lambda x: x @ A @ x + np.trace(np.outer(x, x)),
    lambda x: np.mean(x) * np.var(x) + np.std(x) + x.std(ddof=1),
    lambda x: np.var([x[0], 3 * x[0]]) + np.linalg.norm(x),
    lambda x: np.sum(np.where(x > 0.5, x, x * x) + np.clip(x, 0, 0.5) + np.maximum(x, 0.5)),
    lambda x: np.arctan2(x[0], x[1]) + np.hypot(x, 2).sum() + np.sum(x % 0.25 + x // 0.25),
    lambda x: np.prod(np.cumsum(np.sort(-x))) + x[np.argmax(x)],
    lambda x: np.sum(exp(np.array([0.0, x[0], x[1]]))),
    *[
        lambda x, f=f: f(x + (f == np.arccosh)).sum()
        for f in [getattr(np, name) for name in UFUNCS.split()]
    ],
]


@pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["eager", "jit"])
@pytest.mark.parametrize("f", ARRAY_CODE)
def test_numpy_code_keeps_its_value_and_gets_its_slope(f, wrap):
    x = np.array([0.3, 0.8])
    value, gradient = wrap(value_and_grad(f))(x)
    measured = [(f(x + step) - f(x - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    assert value == relatively(f(x.copy())) and x.tolist() == [0.3, 0.8]
    assert gradient.dtype == float and gradient == relatively(np.array(measured), 1e-7)


def test_nested_arguments_and_argnums():
    Line = namedtuple("Line", "slope offset")

    def f(p, scale, x):
        return scale * (np.sum(p["W"] @ x) + p["line"].slope * p["line"].offset[0])

    p, x = {"W": A, "line": Line(2, [3])}, np.array([1.0, -1.0])
    by_x, by_p = grad(f, argnums=(-1, 0))(p, 10, x)
    assert by_x.tolist() == [5, 50] and by_p["W"].tolist() == [[10, -10], [10, -10]]
    assert by_p["line"] == Line(30, [20]) and grad(f, 1)(p, 10, x) == 1.5


def test_has_aux_hands_on_the_extras_as_floats():
    def f(x):
        return x * x, {"half": x / 2, "both": np.array([x, x]), "name": "a", "count": 3}

    (value, extras), slope = value_and_grad(f, has_aux=True)(3)
    assert (value, slope, extras["both"].dtype, type(extras["half"])) == (9, 6, float, float)
    assert [extras[key] for key in ("half", "name", "count")] == [1.5, "a", 3]
    assert grad(f, has_aux=True)(3)[0] == 6


def test_a_jacobian_has_the_shape_of_the_output_and_then_that_of_x():
    assert jacobian(lambda x: A @ x)(np.ones(2)).tolist() == A.tolist()
    assert jacobian(lambda x: A @ x)([1, 1]).tolist() == A.tolist()
    assert jacobian(lambda x: np.outer(x[0], [1, 2, 3]))(np.ones((1, 4))).shape == (4, 3, 1, 4)
    blocks = hessian(lambda p: p["b"] * np.sum(p["w"] ** 2))({"w": np.array([1, 2]), "b": 3})
    assert blocks["w"]["w"].tolist() == [[6, 0], [0, 6]] and blocks["b"]["b"] == 0
    assert blocks["w"]["b"].tolist() == blocks["b"]["w"].tolist() == [2, 4]


@pytest.mark.parametrize(
    ("inputs", "outputs", "unused"), [(2, 5, "careful_reverse"), (5, 2, "forward")]
)
def test_jacobian_sweeps_the_shorter_way(inputs, outputs, unused, monkeypatch):
    monkeypatch.delattr(derivatives, unused)
    rows = jacobian(lambda x: [k * sum(v * v for v in x) for k in range(outputs)])(range(inputs))
    assert rows == [[2 * k * v for v in range(inputs)] for k in range(outputs)]


def test_a_direction_is_matched_by_key():
    assert jvp(lambda p: p["a"] - p["b"], {"a": 1, "b": 2}, {"b": 1, "a": 0}) == (-1, -1)
    assert jvp(np.sum, np.ones((1, 2)), [[1, 2]]) == (2, 3)


def test_equal_numbers_are_equal_within_a_transform_and_weights_stay_apart():
    a, b, nodes = Value(1), Value(1), []

    def f(x):
        nodes.extend([x[0] * 2, x[1] * 2])
        assert a not in [b] and a * 2 not in [b * 2] and nodes[0] == nodes[1] and x[0] == a
        return 3 * x[0] if x[0] == x[1] else x[0] + x[1]

    assert value_and_grad(f)([1, 1]) == (3, [3, 0])
    assert nodes[0] != nodes[1] and nodes.index(nodes[1]) == 1


def test_a_captured_value_stays_connected_to_the_result():
    w = Value(3)
    g = grad(lambda x: w * x * x)(1.0)
    (w * w + g * g).backward()
    assert w.grad == 30
    assert type(grad(lambda x: w * x * x, detach=True)(1.0)) is float
    assert type(hessian(lambda x: w * x * x, detach=True)(1.0)) is float
    assert grad(lambda x: w * x * x)(w) == 18


def test_the_gradient_in_a_models_own_weights_points_to_backward():
    model = MLP(2, [2, 1], seed=0)
    with pytest.raises(ValueError, match=r"backward\(\)"):
        grad(lambda p: model([1, 2]) ** 2)(model.parameters())


@pytest.mark.filterwarnings("ignore:jit runs")
def test_a_gradient_taken_in_another_thread_is_still_nested():
    def f(x):
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(lambda k: grad(lambda y: k * x * y * y)(1.0), [1, 2]))

    assert grad(f)(5) == jit(grad(f))(5.0) == 6


@pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["eager", "jit"])
def test_a_physics_informed_loss_trains(wrap):
    model = MLP(1, [6, 1], seed=0)
    optimizer, times = Adam(model.parameters(), 0.03), [0, 0.25, 0.5, 0.75, 1]

    @wrap
    def loss():  # u' = -u, and u(0) = 1
        return sum((grad(model)(t) + model(t)) ** 2 for t in times) + (model(0) - 1) ** 2

    for _ in range(200):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    assert model.predict(times) == pytest.approx([math.exp(-t) for t in times], abs=0.01)


def test_overwriting_a_results_data_does_not_reach_its_own_slope():
    def f(x):
        y = exp(x)
        y.data = 0
        return y

    assert grad(f)(1) == grad(f)(Value(1)).data == hessian(f)(1) == math.e


def test_a_series_is_taken_for_an_array_only_if_that_changes_nothing():
    series = pd.Series([1.0, 2.0], index=[1, 0])
    assert grad(lambda x: (x**2).sum())(series).tolist() == [2, 4]
    assert grad(lambda x: x[1].exp() * 0 + x[0])(series).tolist() == [1, 0]
    for f in (lambda x: x["s"].std()), (lambda x: x["s"][0]):
        with pytest.raises(TypeError, match=r"np\.asarray"):
            grad(f)({"s": series})


def test_a_value_is_a_scalar_to_numpy():
    assert value_and_grad(lambda x: x * x if np.isscalar(x) else x)(3) == (9, 6)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.log(np.array([x, 1.0])).sum(),
        lambda x: np.log(np.array([1.0, x])).sum(),
        lambda x: np.linalg.det(np.array([[x, 1], [0, x]])),
    ],
)
def test_a_failure_on_a_plain_array_of_objects_names_the_cure(f):
    with pytest.raises(TypeError) as caught:
        grad(f)(2.0)
    assert "np.stack or np.block" in caught.value.__notes__[0]


def test_a_frame_that_drops_all_values_is_refused():
    with pytest.raises(TypeError, match="a frame may drop Values"):
        grad(lambda x: pd.DataFrame({"a": x}).sum(numeric_only=True).sum())(np.ones(2))
    assert grad(lambda x: 3.0)(np.ones(2)).tolist() == [0, 0]
