import copy
import gc
import math
import pickle
import random
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from support import relatively

from tinygrad_xor import (
    MLP,
    SGD,
    Value,
    clip,
    dot,
    grad,
    jit,
    jvp,
    log,
    maximum,
    minimum,
    relu,
    sqrt,
    where,
)


def test_an_input_used_many_times_collects_every_use():
    x = Value(1)
    sum(x * 1.0 for _ in range(1000)).backward()
    assert x.grad == 1000


def test_a_node_hears_from_all_its_users_before_it_passes_the_gradient_on():
    x = Value(2)
    h = x * 3
    (h * h * h + h).backward()
    assert (h.grad, x.grad) == (109, 327)


def test_leaves_accumulate_over_passes_and_inner_nodes_do_not():
    x = Value(2)
    h = x * 3
    y = h * 5
    seen = []
    for _ in range(3):
        y.backward()
        seen.append((x.grad, h.grad, y.grad))
    assert seen == [(15, 5, 1), (30, 5, 1), (45, 5, 1)]


def test_two_outputs_that_share_a_node():
    x = Value(1)
    h = x * 3
    (h * 2).backward()
    (h * 5).backward()
    assert x.grad == 21


def test_the_gradient_is_that_of_the_forward_pass_as_it_ran():
    x = Value(3)
    y, z = x * x, x.exp()
    x.data, z.data = 10, 0
    y.backward()
    assert x.grad == 6
    z.backward()
    assert x.grad == 6 + math.exp(3)


def test_division_is_one_exact_operation():
    assert (Value(49) / Value(49)).data == 1
    a, b = Value(1e-200), Value(1e-200)
    (a / b).backward()
    assert (a.grad, b.grad) == (1e200, -1e200)


def test_a_value_can_be_an_exponent():
    a, b, c = Value(3), Value(2), Value(3)
    (a**b + 2**c).backward()
    assert (a.grad, b.grad, c.grad) == relatively((6, 9 * math.log(3), 8 * math.log(2)))


def test_the_graph_is_as_typed():
    a, b = Value(1), Value(2)
    shapes = [(y.op.name, y.inputs) for y in (a - b, a / b, -a, a * a, 2 - a)]
    assert shapes == [
        ("sub", (a, b)),
        ("div", (a, b)),
        ("neg", (a,)),
        ("mul", (a, a)),
        ("sub", (2.0, a)),
    ]
    assert (a.op, a.inputs, (+a).data) == (None, (), 1)


@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (lambda: Value(-4) ** 0.5, ValueError, r"pow\(-4.0, 0.5\)"),
        (lambda: (-4) ** Value(0.5), ValueError, r"pow\(-4.0, 0.5\)"),
        (lambda: Value(1) / 0, ZeroDivisionError, r"div\(1.0, 0.0\)"),
        (lambda: Value(1e200) * 1e200, OverflowError, r"mul\(1e\+200, 1e\+200\)"),
        (lambda: Value(1e308) + 1e308, OverflowError, "add"),
        (lambda: Value(1) / math.inf, ValueError, "div.*inf"),
        (lambda: Value(1) + "2", TypeError, "unsupported"),
        (lambda: Value(1) * 1j, TypeError, "unsupported"),
        (lambda: math.exp(Value(1)), TypeError, r"exp\(x\).*primitive"),
        (lambda: float(Value(1)), TypeError, "drop its gradient"),
    ],
)
def test_what_has_no_finite_answer_raises(f, error, message):
    with pytest.raises(error, match=message):
        f()


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x.sqrt(),
        lambda x: x.sqrt() ** 2,
        lambda x: x**0.5 * Value(0),
        lambda x: x.relu().sqrt(),
        lambda x: maximum(x, 0) ** 0.5,
        lambda x: (x * x).sqrt(),
        lambda x: clip(x, 0, 1).sqrt(),
        lambda x: (x * 0 + x).sqrt(),
    ],
)
def test_an_infinite_slope_raises_and_changes_no_grad(f):
    x, other = Value(0), Value(1)
    y = f(x) + other
    with pytest.raises(ValueError, match=r"\(0.0.*no finite slope"):
        y.backward()
    assert (x.grad, other.grad, y.grad) == (0, 0, 0)


def test_a_gradient_that_overflows_names_the_operation_and_changes_no_grad():
    x = Value(1e-300)
    y = (x * 1e200) * 1e200
    with pytest.raises(OverflowError, match=r"mul\(1e-300, 1e\+200\)"):
        y.backward()
    assert (x.grad, y.grad) == (0, 0)
    y = x * 1e308
    y.backward()
    with pytest.raises(OverflowError):
        y.backward()
    assert x.grad == 1e308


@pytest.mark.parametrize(
    "two", [2, np.int64(2), np.float32(2), np.float64(2), np.array(2.0), Fraction(2), Decimal(2)]
)
def test_any_finite_real_becomes_a_float(two):
    results = [Value(two).data, (Value(1) / two).data, (Value(3) ** two).data]
    assert results == [2, 0.5, 9]
    assert {type(result) for result in results} == {float}


@pytest.mark.parametrize(
    "bad",
    [
        "2",
        np.datetime64(1, "ns"),
        np.timedelta64(1, "ns"),
        np.str_("2"),
        None,
        1j,
        np.complex64(1),
        [1],
        Value(2),
        math.nan,
        -math.inf,
    ],
)
def test_anything_else_is_refused(bad):
    x = Value(1)
    for attempt in Value, lambda v: setattr(x, "data", v), lambda v: setattr(x, "grad", v):
        with pytest.raises(ValueError if isinstance(bad, float) else TypeError):
            attempt(bad)
    assert (x.data, x.grad) == (1, 0)


def test_values_behave_like_numbers():
    a, b = Value(-1.5), Value(2)
    assert max(a, b) is b
    assert a < b <= 2 < math.inf and b > a >= -1.5 and b < math.inf
    assert (abs(a).data, f"{a:.2f}", bool(a), bool(Value(0))) == (1.5, "-1.50", True, False)
    assert f"{Value(2, label='w')}" == "Value(data=2.0, grad=0.0, label='w')"
    a.momentum = 0.5
    assert a.momentum == 0.5


def test_values_equal_each_other_by_identity_and_numbers_by_data():
    a, twin = Value(2), Value(2)
    assert a == 2 and a != 3 and a != twin
    assert a not in [twin] and len({a, twin}) == 2


def test_detach_stops_the_gradient():
    x = Value(3)
    (x * (x * 2).detach()).backward()
    assert x.grad == 6


def test_numpy_works_on_values():
    x = Value(0.5)
    assert (np.float64(2) * x).data == 1
    assert (
        [v.data for v in np.array([2, 4]) * x] == [v.data for v in x * np.array([2, 4])] == [1, 2]
    )
    row = np.array([x, Value(1)])
    (np.tanh(np.exp(row)) @ np.array([1.0, 0.0])).backward()
    assert x.grad == relatively(math.exp(0.5) / math.cosh(math.exp(0.5)) ** 2)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))]
)
def test_a_leaf_copies_and_an_inner_node_is_refused(clone):
    x = Value(3, label="x")
    x.grad, x.note = 1, "kept"
    twin = clone(x)
    (twin * twin).backward()
    assert (twin.label, twin.note, twin.grad, x.grad) == ("x", "kept", 7, 1)
    with pytest.raises(TypeError, match="detach"):
        clone(x * 2)


def test_a_pickled_leaf_works_in_another_process():
    code = (
        "import pickle, sys; x = pickle.load(sys.stdin.buffer); (x * x).backward(); print(x.grad)"
    )
    run = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(Value(3)), capture_output=True, check=True
    )
    assert float(run.stdout) == 6


def chain(x, length):
    for _ in range(length):
        x = x + 1.0
    return x


def test_a_chain_of_a_million_runs_prints_and_is_freed_without_the_cycle_collector():
    x = Value(0)
    users_before = sys.getrefcount(x)
    gc.disable()
    try:
        y = chain(x, 1_000_000)
        y.backward()
        assert (x.grad, repr(y)) == (1, "Value(data=1000000.0, grad=1.0)")
        del y
        assert sys.getrefcount(x) == users_before
    finally:
        gc.enable()


def test_a_node_holds_no_closure_or_set():
    tracemalloc.start()
    y = chain(Value(0), 20_000)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert y.data == 20_000 and size / 20_000 < 290


def test_graphs_in_separate_threads_do_not_disturb_each_other():
    def slope(factor):
        x = Value(1)
        sum(x * factor for _ in range(3000)).backward()
        return x.grad

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(slope, range(8))) == [3000 * factor for factor in range(8)]


def test_of_two_faults_in_one_sweep_the_first_is_named():
    with pytest.raises(OverflowError, match="div"):
        (1 / (Value(0).sqrt() + 1e-200)).backward()


FLAT = [
    (lambda x: maximum(x, 0) ** 0.5, -1),
    (lambda x: sqrt(-minimum(x, 0)), 1),
    (lambda x: sqrt(relu(x)), -1),
    (lambda x: sqrt(clip(x, 0, 1)), -1),
    (lambda x: where(x > 0, sqrt(x), 0), 0),
    (lambda x: sqrt(x * 0), 2),
    (lambda x: sqrt(0 / x), 2),
    (lambda x: sqrt(dot([x], [0])), 2),
    (lambda x: sqrt(x) * 0, 0),
    (lambda x: sqrt(x) ** 0, 0),
    (lambda x: relu(sqrt(x) - 1), 0),
    (lambda x: log(1 / maximum(1e-200, x)), 0),
]


@pytest.mark.filterwarnings("ignore:jit runs")  # some of these cannot be compiled
@pytest.mark.parametrize(("f", "point"), FLAT)
def test_an_infinite_slope_behind_a_flat_edge_is_harmless(f, point):
    def g(x):
        return f(x) + 3 * x

    x = Value(point)
    g(x).backward()
    fast = jit(grad(g))
    fast(0.5)
    assert [x.grad, grad(g)(point), jvp(g, point, 1)[1], fast(float(point))] == [3] * 4
    assert grad(grad(g))(point) == 0


def test_a_second_backward_after_a_step_says_to_compute_the_loss_again():
    x = Value(1)
    loss, optimizer = x * x, SGD([x], 0.1)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    with pytest.raises(RuntimeError, match="compute the loss again"):
        loss.backward()
    assert (x.data, x.grad) == (0.8, 0)


@pytest.mark.parametrize("name", ["_backward", "_prev", "_op"])
def test_micrograds_hooks_point_to_primitive(name):
    with pytest.raises(AttributeError, match="primitive"):
        setattr(Value(1), name, lambda: None)


def test_backward_from_several_threads_adds_up():
    model = MLP(2, [8, 1], seed=0)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: model([1, 2]).backward(), range(400)))
    finally:
        sys.setswitchinterval(interval)
    assert model.parameters()[-1].grad == 400


def test_edges_pair_each_input_with_its_slope_as_in_micro():
    a, b = Value(2), Value(5)
    assert [node.edges for node in (a, a * b, 3 * a, -a, dot([a, 7], [b, b]))] == [
        (),
        ((a, 5), (b, 2)),
        ((a, 3),),
        ((a, -1),),
        ((a, 5), (b, 2), (b, 7)),
    ]


def test_code_that_wants_a_float_is_told_of_data():
    with pytest.raises(TypeError, match=r"read the number.*\.data"):
        np.array([Value(1)], dtype=float)
    with pytest.raises(TypeError, match=r"read the number.*\.data"):
        random.choices("ab", [Value(1), Value(2)])


def test_a_subclass_of_value_works_eagerly_and_compiled():
    class Parameter(Value):
        pass

    w = Parameter(3)
    (w * 2 + w.exp() * 0 + dot([w], [w])).backward()
    jit(lambda x: x * w * isinstance(w, Parameter))(4.0).backward()
    assert (w.grad, type(w)) == (12, Parameter)


def test_a_node_with_no_leaf_beneath_it_keeps_a_finite_grad():
    x = Value(1)
    zero = grad(lambda v: 5)(x)
    (zero.sqrt() + x).backward()
    assert (zero.grad, x.grad) == (0, 1)
