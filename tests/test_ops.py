"""Every operation's value, slope and second derivative against mpmath, tails included."""

import copy
import math
import operator
import pickle
import random
import shutil
import subprocess
import sys
import tracemalloc

import mpmath as mp
import numpy as np
import pytest
from support import ROOT, relatively

import tinygrad_xor as tx
from tinygrad_xor import Value, dot, grad, hessian, jacobian, logsumexp, primitive, softmax
from tinygrad_xor.operation import TABLE

SMALLEST_NORMAL = 2.3e-308


def spread(lowest, highest, signed=True, count=120):
    """Points spread evenly over the orders of magnitude, and as many over the top one or two."""
    rng = random.Random(0)
    sizes = [10 ** rng.uniform(math.log10(lowest), math.log10(highest)) for _ in range(count)]
    sizes += [rng.uniform(lowest, min(highest, 40)) for _ in range(count // 2)] + [highest]
    return [size * rng.choice([-1, 1]) if signed else size for size in sizes]


def sig(x):
    return 1 / (1 + mp.exp(-x))


def bell(x):
    return 2 / mp.sqrt(mp.pi) * mp.exp(-x * x)


INSIDE = [*spread(1e-300, 0.999), *[math.copysign(1, x) - x for x in spread(1e-15, 0.1)]]

# name: (value, slope, second derivative, points)
UNARY = {
    "exp": (mp.exp, mp.exp, mp.exp, spread(1e-300, 709)),
    "log": (mp.log, lambda x: 1 / x, lambda x: -(x**-2), spread(1e-150, 1e308, False)),
    "log1p": (
        mp.log1p,
        lambda x: 1 / (1 + x),
        lambda x: -((1 + x) ** -2),
        [*spread(1e-300, 1e308, False), -1e-20, -0.5, -1 + 1e-15],
    ),
    "sqrt": (
        mp.sqrt,
        lambda x: x**-0.5 / 2,
        lambda x: -(x**-1.5) / 4,
        spread(1e-200, 1e308, False),
    ),
    "sin": (mp.sin, mp.cos, lambda x: -mp.sin(x), spread(1e-300, 1e300)),
    "cos": (mp.cos, lambda x: -mp.sin(x), lambda x: -mp.cos(x), spread(1e-300, 1e300)),
    "tan": (
        mp.tan,
        lambda x: mp.sec(x) ** 2,
        lambda x: 2 * mp.tan(x) * mp.sec(x) ** 2,
        [*spread(1e-300, 1e300), math.pi / 2],
    ),
    "atan": (
        mp.atan,
        lambda x: 1 / (1 + x * x),
        lambda x: -2 * x / (1 + x * x) ** 2,
        spread(1e-300, 1e308),
    ),
    "tanh": (
        mp.tanh,
        lambda x: mp.sech(x) ** 2,
        lambda x: -2 * mp.tanh(x) * mp.sech(x) ** 2,
        [*spread(1e-300, 800), *spread(20, 354), 1e308],
    ),
    "sigmoid": (
        sig,
        lambda x: sig(x) * sig(-x),
        lambda x: sig(x) * sig(-x) * (sig(-x) - sig(x)),
        [*spread(1e-300, 800), *spread(30, 708), -705, 705, -1e308],
    ),
    "softplus": (
        lambda x: mp.log1p(mp.exp(x)),
        sig,
        lambda x: sig(x) * sig(-x),
        [*spread(1e-300, 800), *spread(30, 708), 1e308],
    ),
    "gelu": (
        lambda x: x * mp.ncdf(x),
        lambda x: mp.ncdf(x) + x * mp.npdf(x),
        lambda x: (2 - x * x) * mp.npdf(x),
        # The slope is 0 at -0.7518, and the second derivative at +-sqrt(2). Next to a zero,
        # relative accuracy is ill-conditioned, so those points are left out.
        [
            x
            for x in [*spread(1e-300, 1e6), *spread(5, 37)]
            if abs(x + 0.7518) > 1e-3 and abs(abs(x) - 2**0.5) > 1e-3
        ],
    ),
    "asin": (mp.asin, lambda x: (1 - x * x) ** -0.5, lambda x: x * (1 - x * x) ** -1.5, INSIDE),
    "acos": (mp.acos, lambda x: -((1 - x * x) ** -0.5), lambda x: -x * (1 - x * x) ** -1.5, INSIDE),
    "atanh": (mp.atanh, lambda x: 1 / (1 - x * x), lambda x: 2 * x / (1 - x * x) ** 2, INSIDE),
    "sinh": (mp.sinh, mp.cosh, mp.sinh, spread(1e-300, 710)),
    "cosh": (mp.cosh, mp.sinh, mp.cosh, spread(1e-300, 710)),
    "asinh": (
        mp.asinh,
        lambda x: (1 + x * x) ** -0.5,
        lambda x: -x * (1 + x * x) ** -1.5,
        spread(1e-300, 1e308),
    ),
    "acosh": (
        mp.acosh,
        lambda x: (x * x - 1) ** -0.5,
        lambda x: -x * (x * x - 1) ** -1.5,
        [1 + x for x in spread(1e-15, 1e308, False)],
    ),
    "expm1": (mp.expm1, mp.exp, mp.exp, spread(1e-300, 709)),
    **{
        f"log{base}": (
            lambda x, base=base: mp.log(x, base),
            lambda x, base=base: 1 / x / mp.log(base),
            lambda x, base=base: -(x**-2) / mp.log(base),
            [*spread(1e-150, 1e308, False), 1 + 1e-12],
        )
        for base in (2, 10)
    },
    "erf": (mp.erf, bell, lambda x: -2 * x * bell(x), [*spread(1e-300, 27), 1e5]),
    "erfc": (mp.erfc, lambda x: -bell(x), lambda x: 2 * x * bell(x), [*spread(1e-300, 27), 1e5]),
    "lgamma": (
        lambda x: mp.re(mp.loggamma(x)),
        mp.digamma,
        lambda x: mp.zeta(2, x) if x > 0 else (mp.pi / mp.sinpi(x)) ** 2 - mp.zeta(2, 1 - x),
        [
            *spread(1e-100, 1e300, False, count=20),
            *[zero + x for zero in (1, 1.4616321449683622, 2) for x in spread(1e-15, 0.1, count=8)],
            *[-1e-20, -0.3, -1.25, -7.9, -3 + 1e-9, -1e9 - 0.5],
        ],
    ),
    "relu": (lambda x: max(x, 0), lambda x: int(x > 0), lambda x: 0, spread(1e-300, 1e308)),
    "leaky_relu": (
        lambda x: max(x, x / 100),
        lambda x: 1 if x > 0 else 0.01,
        lambda x: 0,
        spread(1e-300, 1e308),
    ),
}


@pytest.fixture(autouse=True)
def _enough_digits_for_any_float(request):
    is_slow_and_sound = "gelu" in request.node.name or "lgamma" in request.node.name
    with mp.workdps(50 if is_slow_and_sound else 400):  # others cancel hundreds of digits
        yield


def exactly(expected, tolerance=1e-12):
    """Below the smallest normal float, fewer digits exist to be right."""
    return pytest.approx(float(expected), rel=tolerance, abs=SMALLEST_NORMAL * tolerance * 1e3)


def test_every_public_function_has_an_oracle_a_method_and_a_docstring():
    public = {op.name: op for op in TABLE.values() if op.__doc__}
    assert all(getattr(tx, name) is op and op.__name__ in tx.__all__ for name, op in public.items())
    assert {name for name, op in public.items() if len(op.partials) == 1} == UNARY.keys()


@pytest.mark.parametrize("op", [op for op in TABLE.values() if op.textbook], ids=str)
def test_a_careful_form_equals_the_textbooks_where_that_is_sound(op):
    for point in [0.7, 0.4, 1.3, 2.0], [0.2, 0.9, -0.5, 0.0]:
        inputs = [x + (op.name == "acosh_slope") for x in point[: len(op.partials)]]
        assert op(*inputs) == relatively(op.textbook(*inputs))


@pytest.mark.parametrize(
    ("slope", "expression"), [("out: tanh_slope(x)", "x.tanh()"), ("out: b,", "x * Value(2)")]
)
def test_the_slope_in_the_table_is_the_one_that_runs(slope, expression, tmp_path):
    package = shutil.copytree(ROOT / "tinygrad_xor", tmp_path / "tinygrad_xor")
    table = (package / "ops.py").read_text()
    (package / "ops.py").write_text(table.replace(slope, "out: 999.0" + "," * slope.endswith(",")))
    code = (
        f"from tinygrad_xor import Value; x = Value(0.5); ({expression}).backward(); print(x.grad)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"999.0"


@pytest.mark.parametrize("keyed", [{1: 5, 2: 6}, {1, 2}, b"12"])
def test_what_has_no_order_of_numbers_is_no_list(keyed):
    for call in lambda: dot(keyed, [7, 8]), lambda: dot([7, 8], keyed):
        with pytest.raises(TypeError, match="dot takes lists"):
            call()
    for function in softmax, logsumexp:
        with pytest.raises(TypeError, match="takes lists"):
            function(keyed)
    assert dot({1: 5, 2: 6}.values(), iter([7, 8])) == 83


def test_hypot_and_atan2_match_mpmath_to_second_order():
    for y, x in zip(spread(1e-60, 1e60), reversed(spread(1e-60, 1e60)), strict=True):
        b, a = mp.mpf(y), mp.mpf(x)
        h = mp.hypot(a, b)
        angle, length = (lambda v: tx.atan2(*v)), (lambda v: tx.hypot(*v))
        assert tx.value_and_grad(angle)([y, x]) == (
            exactly(mp.atan2(b, a)),
            [exactly(a / h**2), exactly(-b / h**2)],
        )
        assert grad(length)([y, x]) == [exactly(b / h), exactly(a / h)]
        assert hessian(length)([y, x])[0] == [exactly(v / h**3, 1e-10) for v in (a * a, -a * b)]
        assert hessian(angle)([y, x])[0][0] == exactly(-2 * a * b / h**4, 1e-10)


def test_functions_map_over_lists_and_arrays():
    x = Value(0)
    assert tx.exp([0, (0,)]) == [1, [1]] and tx.maximum([1, 3], 2) == [2, 3]
    assert tx.clip(np.array([[-1, 0.5]]), 0, np.ones((2, 1))).tolist() == [[0, 0.5]] * 2
    assert tx.tanh(np.zeros(2)).dtype == softmax(np.zeros(2)).dtype == float
    tx.where(np.array([True, False]), x, tx.exp(np.array([5.0, x]))).sum().backward()
    assert x.grad == 2
    with pytest.raises(ValueError, match="2 and 3"):
        tx.hypot([1, 2], [1, 2, 3])


def test_softmax_and_cross_entropy_are_single_named_nodes():
    scores = [Value(1), Value(2), Value(3)]
    assert [(p.op.name, p.inputs) for p in softmax(scores)] == [("softmax", tuple(scores))] * 3
    loss = tx.cross_entropy(scores, 1)
    assert (loss.op.name, loss.inputs[:3]) == ("cross_entropy", tuple(scores))


@pytest.mark.parametrize("name", UNARY)
def test_value_and_slope_match_mpmath(name):
    value, slope, _, points = UNARY[name]
    for point in points:
        x = Value(point)
        y = getattr(x, name)()
        y.backward()
        assert y.data == getattr(tx, name)(point) == getattr(tx, name)(x).data
        assert y.data == exactly(value(mp.mpf(point))), point
        if abs(slope(mp.mpf(point))) > SMALLEST_NORMAL:
            assert x.grad == exactly(slope(mp.mpf(point))), point
        else:
            assert abs(x.grad) <= SMALLEST_NORMAL


@pytest.mark.parametrize("name", UNARY)
def test_second_derivative_matches_mpmath(name):
    *_, second, points = UNARY[name]
    for point in points:
        assert hessian(getattr(tx, name))(point) == exactly(second(mp.mpf(point)), 1e-10), point


BINARY = [
    (operator.add, lambda a, b: (1, 1), spread(1e-300, 1e300), spread(1e-300, 1e300)),
    (operator.sub, lambda a, b: (1, -1), spread(1e-300, 1e300), spread(1e-300, 1e300)),
    (operator.mul, lambda a, b: (b, a), spread(1e-150, 1e150), spread(1e-150, 1e150)),
    (operator.truediv, lambda a, b: (1 / b, -a / b**2), spread(1e-99, 1e99), spread(1e-99, 1e99)),
    (
        operator.pow,
        lambda a, b: (b * a ** (b - 1), a**b * mp.log(a)),
        spread(1e-7, 1e7, False),
        spread(1e-20, 40),
    ),
    (operator.mod, lambda a, b: (1, -mp.floor(a / b)), spread(1e-5, 1e5), spread(1e-5, 1e5)),
]


@pytest.mark.parametrize(("function", "slopes", "lefts", "rights"), BINARY)
def test_operators_match_mpmath_with_a_number_on_either_side(function, slopes, lefts, rights):
    for left, right in zip(lefts, reversed(rights), strict=True):
        exact = mp.mpf(left), mp.mpf(right)
        a, b = Value(left), Value(right)
        for y in function(a, b), function(a, right), function(left, b):
            assert y.data == exactly(function(*exact))
            y.backward()
        assert (a.grad / 2, b.grad / 2) == tuple(map(exactly, slopes(*exact)))


@pytest.mark.parametrize(
    "xs",
    [
        [0, 0, 0],
        [1, 2, 3, 4, 5],
        [0, -40],
        [-600, 0, -300],
        [1e17] * 3,
        [1e8 + 1, 1e8, 1e8 - 30],
        [7],
    ],
)
def test_logsumexp_and_softmax_keep_their_tails(xs):
    total = sum(mp.exp(mp.mpf(x)) for x in xs)
    ps = [mp.exp(mp.mpf(x)) / total for x in xs]
    assert logsumexp(xs) == exactly(mp.log(total))
    assert softmax(xs) == grad(logsumexp)(xs) == [exactly(p) for p in ps]
    slopes = [[exactly(p * ((i == j) - q)) for j, q in enumerate(ps)] for i, p in enumerate(ps)]
    assert jacobian(softmax)(xs) == slopes
    assert hessian(logsumexp)(xs) == slopes


def test_softmax_takes_scores_whose_difference_overflows():
    assert softmax([1e308, -1e308]) == grad(logsumexp)([1e308, -1e308]) == [1, 0]


def test_dot_is_one_node_that_adds_from_left_to_right():
    a, b, start = [Value(2), Value(3)], [Value(5), 7], Value(1)
    y = dot(a, b, start)
    y.backward()
    assert (y.data, y.inputs) == (32, (*a, *b, start))
    assert [v.grad for v in (*a, b[0], start)] == [5, 7, 2, 1]
    assert dot([1, 1], [1, -1e16], start=1e16) == 0  # (1e16 + 1) - 1e16
    assert dot([], []) == 0


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (tx.relu, 0, 0),
        (abs, 0, 0),
        (abs, -2, -1),
        (abs, 2, 1),
        (tx.leaky_relu, 0, 0.01),
        (lambda x: tx.maximum(*x), [1, 1], [0.5, 0.5]),
        (lambda x: tx.minimum(*x), [1, 1], [0.5, 0.5]),
        (lambda x: tx.maximum(*x), [1e308, -1e308], [1, 0]),
        (lambda x: tx.minimum(*x), [2, 1], [0, 1]),
        (lambda x: tx.maximum(x, x), 3, 1),
        (lambda x: tx.clip(*x), [0, 1, 2], [0, 1, 0]),
        (lambda x: tx.clip(*x), [1.5, 1, 2], [1, 0, 0]),
        (lambda x: tx.clip(*x), [2, 1, 2], [0.5, 0, 0.5]),
        (lambda x: tx.clip(x, 1, 1), 1, 0),
        (lambda x: tx.where(*x), [0, 1, 2], [0, 0, 1]),
        (lambda x: x[0] // x[1] + 7 % x[1], [7, 2], [0, -3]),
    ],
)
def test_kinks_follow_the_stated_conventions(f, x, slope):
    assert grad(f)(x) == slope


def test_powers_at_zero_and_below():
    assert grad(lambda x: x**3)(-2) == 12
    assert tx.value_and_grad(lambda x: x**0)(0) == (1, 0)
    assert grad(lambda x: x[0] ** x[1])([0, 2]) == [0, 0]
    assert grad(lambda x: 0**x)(3) == 0
    assert hessian(lambda x: x[0] ** x[1])([0, 2]) == [[2, 0], [0, 0]]
    assert hessian(lambda x: x[0] ** x[1])([2, 0]) == [
        [0, 0.5],
        [0.5, relatively(math.log(2) ** 2)],
    ]
    assert grad(grad(grad(lambda x: x**2)))(0) == 0
    two = Value(2)
    assert grad(grad(grad(lambda x: x**two)))(0) == 0
    assert hessian(lambda x: x**two)(-3) == 2
    for point in [0, 0], [-2, 3]:
        with pytest.raises(ValueError, match=r"pow\(.*no finite slope"):
            grad(lambda x: x[0] ** x[1])(point)


@pytest.mark.parametrize("wrap", [float, Value])
@pytest.mark.parametrize(
    ("f", "x", "error", "message"),
    [
        (tx.log, -1, ValueError, r"log\(-1.0\)"),
        (tx.log, 0, ValueError, r"log\(0.0\)"),
        (tx.log1p, -1, ValueError, r"log1p\(-1.0\)"),
        (tx.sqrt, -4, ValueError, r"sqrt\(-4.0\)"),
        (tx.asin, 2, ValueError, r"asin\(2.0\)"),
        (tx.lgamma, -1, ValueError, r"lgamma\(-1.0\)"),
        (lambda x: tx.clip(x, 2, 1), 0, ValueError, "low must not be above high"),
        (tx.exp, 710, OverflowError, r"exp\(710.0\)"),
        (lambda x: dot([x], [x]), 1e200, OverflowError, r"dot\(1e\+200"),
        (lambda x: tx.maximum(x, math.nan), 1, ValueError, "maximum.*nan"),
        (lambda x: tx.maximum(x, "2"), 1, TypeError, "maximum.*'2'"),
        (lambda x: tx.log(x, 2), 8, TypeError, "log takes 1"),
        (lambda x: dot([x], [1, 2]), 1, ValueError, "1 and 2"),
        (lambda x: softmax([]), 1, ValueError, "at least one"),
        (lambda x: logsumexp([]), 1, ValueError, "at least one"),
    ],
)
def test_errors_name_the_call_on_numbers_and_on_values(wrap, f, x, error, message):
    with pytest.raises(error, match=message):
        f(wrap(x))


def test_underflow_rounds_to_zero():
    assert tx.exp(-1000) == (Value(1e-200) * 1e-200).data == 0


hypot = primitive("hypot", math.hypot, lambda a, b, out: a / out, lambda a, b, out: b / out)


def test_a_primitive_works_like_a_built_in_operation():
    a = Value(3)
    y = hypot(a, 4)
    y.backward()
    assert (hypot(3, 4), y.data, a.grad, y.op.name) == (5, 5, 0.6, "hypot")
    assert pickle.loads(pickle.dumps(hypot)) is copy.deepcopy(hypot) is hypot


@pytest.mark.parametrize("result", [math.nan, math.inf, 1j])
def test_a_primitive_cannot_leak_a_bad_number(result):
    error = OverflowError if result == math.inf else ValueError
    with pytest.raises(error, match=r"bad\(2.0\)"):
        primitive("bad", lambda x: result, lambda x, out: 1)(Value(2))
    x = Value(2)
    with pytest.raises(error, match=r"bad\(2.0\)"):
        primitive("bad", lambda x: x, lambda x, out: result)(x).backward()
    assert x.grad == 0


def test_a_primitive_needs_its_partials():
    with pytest.raises(TypeError, match="one partial per input"):
        primitive("f", math.exp)


def test_one_result_of_a_long_softmax_takes_no_square_of_memory():
    scores = [Value(i / 1000) for i in range(3000)]
    tracemalloc.start()
    (p := softmax(scores)[7]).backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores[7].grad == relatively(p.data * (1 - p.data)) and peak < 3000 * 2000
