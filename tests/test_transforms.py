import math

import numpy as np
import pytest
from support import relatively

from tinygrad_xor import (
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


@pytest.mark.parametrize("container", [list, tuple, np.array, iter])
def test_any_flat_sequence_gives_lists_of_floats(container):
    value, gradient = value_and_grad(lambda x: x[0] * x[1] ** 2)(container([2, 3]))
    assert (value, gradient) == (18, [9, 12])
    assert {type(value), *map(type, gradient)} == {float}


def test_further_arguments_pass_through():
    def f(x, scale, *, power):
        return scale * x**power

    assert grad(f)(2, 5, power=3) == 60
    assert hessian(f)(2, 5, power=3) == 60
    assert jvp(f, 2, 1, 5, power=3) == (40, 60)


@pytest.mark.parametrize("f", [lambda x: 7, lambda x: Value(7), lambda x: Value(3) + 4])
def test_a_function_that_ignores_its_input_has_gradient_zero(f):
    assert value_and_grad(f)([1, 2]) == (7, [0, 0])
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
    assert jacobian(lambda x: (x, x * x))(3) == [1, 6]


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
        (lambda: grad(sum)([[1, 2]]), TypeError, "flat sequence"),
        (lambda: grad(sin)("1"), TypeError, "x must be"),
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


@pytest.mark.parametrize("transform", [grad, hessian, jit, lambda f: jit(grad(f))])
@pytest.mark.parametrize(
    "f", [lambda v: sum(2 * v), lambda v: sum(v + v), lambda v: sum(v[1:] * 2)]
)
def test_array_arithmetic_on_the_list_is_refused_and_not_taken_for_repeating_it(transform, f):
    with pytest.raises(TypeError, match=r"np\.array\(x\)"):
        transform(f)(np.array([1.0, 2.0]))


def test_array_arithmetic_works_on_an_array_made_from_the_list():
    x = np.array([1.0, 2.0])
    assert value_and_grad(lambda v: np.sum((2 * np.array(v)) ** 2))(x) == (20, [8, 16])
    assert grad(lambda v: sum(v + x) + sum(v * x) + sum(v + [1]))(x) == [3, 4]
