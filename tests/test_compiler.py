import math
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from support import XS, relatively

import tinygrad_xor as tx
from tinygrad_xor import MLP, SGD, Value, grad, hessian, jacobian, jit, jvp, value_and_grad


def rosenbrock(x):
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(len(x) - 1))


@pytest.mark.parametrize(
    "f", [grad(rosenbrock), jacobian(rosenbrock), lambda x: list(jvp(rosenbrock, x, x))]
)
def test_compiled_transforms_give_the_eager_numbers(f):
    fast = jit(f)
    for x in [1, 2, 3], (0.5, -1.0, 2.0), np.array([0.25, 4.0]):
        assert fast(x) == relatively(f(x))


def test_results_keep_their_shape():
    assert jit(hessian(rosenbrock))([1, 1]) == [[802, -400], [-400, 200]]
    assert jit(lambda x: (x, [x * 2, 3], (x,)))(2) == (2, [4, 3], (2,))
    assert jit(lambda x: x[0])([5]) == 5
    assert jit(lambda x: 1)([]) == 1
    with pytest.raises(TypeError, match="numbers, lists or tuples"):
        jit(lambda x: {"y": x})(1)


def counting(f):
    def counted(*args, **kwargs):
        counted.calls += 1
        return f(*args, **kwargs)

    counted.calls = 0
    return counted


def test_f_is_traced_once_for_each_shape_and_further_argument():
    f = counting(lambda x, scale=1: sum(x) * scale)
    fast = jit(f)
    assert [fast([1, 2]), fast([3, 4]), fast([1, 2, 3]), fast([5, 6]), f.calls] == [3, 7, 6, 11, 2]
    assert [fast([1], 2), fast([2], 2), fast([2], 3), fast([2], scale=4)] == [2, 4, 6, 8]
    assert f.calls == 5


def test_a_further_argument_changed_in_place_is_noticed():
    for data in [1.0], np.array([1.0]), {0: 1.0}:
        fast = jit(lambda x, data: x * data[0])
        assert fast(2, data) == 2
        data[0] = 5.0
        assert fast(2, data) == 10
    options = SimpleNamespace(scale=1)
    fast = jit(lambda x, options: x * options.scale)
    assert fast(2, options) == 2
    options.scale = 5
    assert fast(2, options) == 10


def test_further_arguments_that_only_look_alike_are_told_apart():
    first, second = object(), object()
    fast = jit(lambda x, flag: x if flag is first or flag is True else -x)
    assert [fast(1, flag) for flag in (first, second, True, 1)] == [1, -1, 1, -1]
    apply = jit(lambda x, f: f(x))
    assert [apply(0, f) for f in (tx.sin, tx.cos, lambda v: v + 2, lambda v: v + 3)] == [0, 1, 2, 3]
    with pytest.raises(TypeError, match="further argument"):
        fast(1, threading.Lock())


def test_captured_and_passed_values_stay_live():
    model = MLP(2, [3, 1], seed=0)
    f = counting(lambda x, scale: model(x) * scale)
    fast, scale = jit(value_and_grad(f)), Value(1)
    fast([1, 0], scale)
    tx.fit(model, XS, [0, 1, 1, 0], epochs=5)
    scale.data = 3
    value, gradient = fast([1, 0], scale)
    assert f.calls == 1
    assert (value, gradient) == value_and_grad(f)([1, 0], scale)


def test_an_inner_gradient_at_a_constant_point_follows_captured_values():
    w = Value(2)
    fast = jit(lambda x: x * grad(lambda y: w * y * y)(1.0))
    assert fast(1) == 4
    w.data = 5
    assert fast(1) == 10


def test_a_compiled_function_can_be_differentiated_and_compiled_again():
    cube = jit(lambda x: x**3)
    assert (cube(2), grad(cube)(2), jit(grad(grad(cube)))(2)) == (8, 12, 12)
    x = Value(2)
    cube(x).backward()
    assert x.grad == 12
    assert grad(lambda w: jit(lambda y: w * y.exp())(0.0))(3) == 1


def swallow(f, x):
    try:
        return f(x)
    except (ValueError, TypeError):
        return 0


outside = Value(1)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x if x > 0 else -x,
        lambda x: max(x, 0),
        lambda x: x and 1,
        lambda x: 1 if x == 1 else x,
        lambda x: 1 if x == x * 1 else x,
        lambda x: x * x.data,
        lambda x: x * x.detach(),
        lambda x: x * outside.data,
        lambda x: x * outside.grad,
        lambda x: x if outside * 2 > 0 else -x,
        lambda x: setattr(outside, "data", 2),
        lambda x: x.backward(),
        lambda x: MLP(1, [1]).state_dict(),
        lambda x: SGD([outside], 0.1).step(),
        lambda x: x * MLP(1, [1]).predict([1] * 200)[0],
        lambda x: swallow(tx.log, -x),
        lambda x: swallow(bool, x),
    ],
)
def test_whatever_depends_on_one_runs_numbers_is_refused(f):
    with pytest.raises(TypeError, match=r"maximum.*relu.*without jit"):
        jit(f)(1.0)
    assert outside.data == 1


@pytest.mark.parametrize(
    ("f", "bad"),
    [
        (grad(tx.log), -1),
        (lambda x: (tx.log(x), x)[1], -1),
        (lambda x: (x * x, x)[1], 1e200),
        (lambda x: 1 / (x * x), 1e200),
        (lambda x: tx.tanh(x * x), 1e200),
        (lambda x: tx.relu(x * x - x * x), 1e200),
        (lambda x: tx.minimum(1, x * x), 1e200),
        (lambda x: (x * x) ** 0, 1e200),
        (lambda x: x * x * 0, 1e200),
        (lambda x: x**0.5, -4),
        (lambda x: x**-1, 0),
        (lambda x: (-2) ** x, 0.5),
        (lambda x: 1 / x, 0),
        (grad(tx.sqrt), 0),
        (grad(lambda x: x**0.5), 0),
        (grad(lambda x: 1 / x), 1e-200),
        (lambda x: tx.hinge(0.5, x), 0),
        (lambda x: tx.cross_entropy([1, 2], x), 2),
        (lambda x: tx.bce(x, 1), 0),
        (grad(lambda x: tx.bce(x, 1)), 1e-320),
        (grad(lambda x: 10**x), 308),
    ],
)
def test_errors_are_those_of_the_eager_run(f, bad):
    with pytest.raises((ValueError, ArithmeticError)) as eager:
        f(Value(bad))
    warm = jit(f)
    warm(1.0)
    for fast in warm, jit(f):
        with pytest.raises(eager.type, match=re.escape(str(eager.value))):
            fast(bad)


@pytest.mark.parametrize("bad", [math.nan, math.inf, "1", 1j, None, [1.0]])
@pytest.mark.parametrize("f", [lambda x: x[0], lambda x: x[1], lambda x: tx.tanh(x[1])])
def test_bad_inputs_raise_even_where_they_are_unused(f, bad):
    fast = jit(f)
    fast([1.0, 1.0])
    with pytest.raises(ValueError if isinstance(bad, float) else TypeError, match="x must be"):
        fast([1.0, bad])


def test_large_results_that_are_each_finite_come_out():
    assert jit(lambda x: [x * 2, x * 3])(5e307) == [1e308, 1.5e308]


def test_brackets_are_kept_where_they_matter():
    def f(x):
        a, b, c = x
        return [a + (b + c), a - (b - c), a / (b * c), (-a) ** 4, -(a**3), (-2) ** c, (a**3) ** 3]

    x = [0.1, 0.7, 3.0]
    assert jit(f)(x) == f(x)


def test_names_and_labels_never_become_code():
    text = "x):\n    raise SystemExit #"
    double = tx.primitive(text, lambda x: 2 * x, lambda x, out: 2)
    shadow = tx.primitive("sin", lambda x: 3 * x, lambda x, out: 3)
    w = Value(5, label=text)
    fast = jit(value_and_grad(lambda x: double(x) * w + shadow(x) + tx.sin(x)))
    assert fast(0) == (0, 14)
    assert "SystemExit" not in fast.source


def test_the_source_of_the_tutorial_network_reads_like_its_hand_derivation():
    def error(w):
        h1 = tx.sigmoid(w[0] * 0.3 + w[2] * 0.9)
        h2 = tx.sigmoid(w[1] * 0.3 + w[3] * 0.9)
        return tx.half_squared_error(tx.sigmoid(w[4] * h1 + w[5] * h2), 1)

    fast = jit(grad(error))
    fast([0.1] * 6)
    lines = [line.strip() for line in fast.source.splitlines()]
    assert "d_z1 = d_z5 * x4 * sigmoid_slope(z1)" in lines
    assert "d_x4 = d_z5 * a2" in lines
    assert len(lines) < 25


def test_deep_and_wide_graphs_compile():
    def deep(x):
        for _ in range(50_000):
            x = x * 0.99999 + 1
        return x

    assert jit(grad(deep))(1) == relatively(0.99999**50_000, 1e-10)
    assert jit(grad(lambda x: tx.dot(x, x)))([1.0] * 10_000) == [2] * 10_000


def test_a_trace_in_one_thread_is_unseen_by_another():
    tracing, done = threading.Event(), threading.Event()

    def slow(x):
        tracing.set()
        done.wait(10)
        return x * 2

    with ThreadPoolExecutor(1) as pool:
        fast = jit(slow)
        result = pool.submit(fast, 4)
        tracing.wait(10)
        eager = Value(3).exp().data, grad(tx.sin)(0)
        done.set()
        assert (result.result(), eager) == (8, (math.exp(3), 1))
    assert "exp" not in fast.source
