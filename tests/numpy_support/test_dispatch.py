"""NumPy code on `Value`s. The oracle is the same code on floats, and its finite differences."""

import math

import mpmath
import numpy as np
import pandas as pd
import pytest
import scipy.special
import scipy.stats

from tinygrad_xor import Value, grad, jit, lookup, value_and_grad
from tinygrad_xor.numpy_support import dispatch
from tinygrad_xor.operation import TABLE, Unlisted

X = np.array([0.35, -0.7, 1.9, 0.55])
UFUNCS = {
    ufunc.__name__ + " of SciPy" * (home is scipy.special): ufunc
    for home in (np, scipy.special)
    for ufunc in vars(home).values()
    if isinstance(ufunc, np.ufunc)
}
FUNCTIONS = {
    function
    for function in [*vars(np).values(), *vars(np.linalg).values()]
    if type(function) is type(np.sum) and function is not np.empty_like
}
NOT_FOR_REAL_NUMBERS = "bitwise_and bitwise_or bitwise_xor bitwise_count invert left_shift "
NOT_FOR_REAL_NUMBERS += "right_shift gcd lcm isnat ldexp"
REFUSED = {*NOT_FOR_REAL_NUMBERS.split(), *"divmod frexp modf nextafter signbit spacing".split()}  # noqa: SIM905


def assert_as_on_floats(f, x, derive=value_and_grad):
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    measured = [(f(x + step) - f(x - step)) / 2e-6 for step in steps]
    value, gradient = derive(f)(x)
    assert value == pytest.approx(f(x.copy()), rel=1e-12, abs=1e-14)
    assert gradient.ravel() == pytest.approx(measured, rel=1e-6, abs=1e-7)


def compiled(f):
    return jit(value_and_grad(f), backend="python")


def test_every_ufunc_is_right_or_refused_by_name():
    refused, right = set(), set()
    for name, ufunc in UFUNCS.items():
        try:
            ufunc(*[np.eye(2) * Value(1) + 1] * ufunc.nin)
        except TypeError as error:
            assert f"the ufunc {ufunc.__name__} is not supported" in str(error)
            refused.add(name)
            continue
        except ValueError:  # outside its domain
            pass
        for a in 0.35, -0.72, 1.9, -2.3:
            # The last entry is a plain number among the Values.
            def f(x, ufunc=ufunc, a=a):
                first = np.stack([x[0], x[0] * 1.1, x[0] * 1.2, a]).reshape(2, 2)
                return np.sum(ufunc(*[first, x[1] * np.ones((2, 2))][: ufunc.nin]) * [1.0, 2.0])

            for x in np.array([[a, 0.83], [a, -1.3]]):
                with np.errstate(all="ignore"):
                    is_defined = np.isfinite(f(x))
                if is_defined:
                    assert_as_on_floats(f, x)
                    right.add(name)
    assert right == UFUNCS.keys() - refused
    assert {name for name in refused if "SciPy" not in name} == REFUSED & UFUNCS.keys()
    assert {f"{name} of SciPy" for name in ("expit", "gammaln", "ndtr", "xlogy", "erf")} <= right


def _weighted_total(result):
    if isinstance(result, tuple | list):
        return sum((i + 1.5) * _weighted_total(part) for i, part in enumerate(result))
    return np.sum(np.ravel(result) * np.cos(np.arange(np.size(result))))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "arguments",
    [
        lambda x: [x * 1],
        lambda x: [x.reshape(2, 2) * 1],
        lambda x: [x * 1, np.array([0.2, 0.5, 0.9, 2.4])],
        lambda x: [x > 0, x * 1],
    ],
    ids=["vector", "matrix", "two vectors", "mask and vector"],
)
def test_every_other_function_of_numpy_is_right_or_raises(arguments):
    right = 0
    for function in FUNCTIONS:

        def f(x, function=function):
            return _weighted_total(function(*arguments(x)))

        try:
            is_defined = np.isfinite(f(X))
            value_and_grad(f)(X)
        except (TypeError, ValueError, IndexError, AttributeError):
            continue
        if is_defined:
            assert_as_on_floats(f, X)
            right += 1
    assert right > 30


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("gap", [np.nan, np.inf])
@pytest.mark.parametrize(
    "arguments",
    [lambda x: [x], lambda x: [x.reshape(2, 2)], lambda x: [x, 1], lambda x: [X[[1, 0, 3]], x]],
    ids=["vector", "matrix", "vector and number", "second of two"],
)
def test_with_a_gap_among_the_values_every_function_is_right_or_raises(arguments, gap):
    def result_of(function, x):
        result = function(*arguments(np.where([1, 0, 1, 1], x, gap)))
        parts = result if isinstance(result, tuple | list) else [result]
        return [float(getattr(y, "data", y)) for part in parts for y in np.ravel(part).tolist()]

    wrong, right = set(), set()
    for function in [*FUNCTIONS, *UFUNCS.values()]:
        try:
            found, expected = result_of(function, X * Value(1)), result_of(function, X)
        except (TypeError, ValueError, IndexError, AttributeError, ArithmeticError):
            continue
        except SystemError:  # NumPy 1's convolve carries on after an error, and Python objects
            continue
        is_right = found == pytest.approx(expected, nan_ok=True)
        (right if is_right else wrong).add(function.__name__)
    assert wrong == set()
    assert "atleast_1d" in right


def test_a_new_entry_of_the_table_serves_the_ufunc_of_its_name(monkeypatch, request):
    request.addfinalizer(dispatch._rule_and_loop.cache_clear)
    entry = Unlisted("exp10", lambda x: 10**x, lambda x, out: out * math.log(10))
    monkeypatch.setitem(TABLE, "exp10", entry)
    assert_as_on_floats(lambda x: scipy.special.exp10(x).sum(), X)


@pytest.mark.parametrize("ufunc", [np.rint, np.floor, np.ceil, np.trunc, np.sign])
def test_rounding_is_numpys_at_ties_and_whole_numbers(ufunc):
    x = np.array([-2.5, -1.5, -1, -0.5, -1e-20, 0, 0.49999999999999994, 0.5, 1.5, 2.5, 3, 1e300])
    assert [v.data for v in ufunc(x * Value(1))] == ufunc(x).tolist()


def test_a_ufunc_of_the_users_is_not_taken_for_ours_by_its_name():
    def sigmoid(x):
        return 2 * x

    assert grad(lambda x: np.frompyfunc(sigmoid, 1, 1)(x).sum())(X).tolist() == [2] * 4
    assert grad(lambda x: np.vectorize(sigmoid)(x).sum())(X).tolist() == [2] * 4


def _edit_in_place(x):
    y, keep = np.zeros_like(x), x > 0
    keep &= x < 1
    keep[1] = True
    np.add.at(y, [0, 0, 2], x[:3])
    y[keep] += 2 * x[keep]
    return np.exp(y, out=y).sum()


@pytest.mark.filterwarnings("error:jit runs")
@pytest.mark.parametrize("derive", [value_and_grad, compiled])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.log(np.clip(x, 1e-7, 1 - 1e-7)).sum() + np.exp(np.pad(x, 1)).sum(),
        lambda x: np.sqrt(np.maximum(x, 1e-3)).sum() + np.arctan2(1.0, x).sum(),
        lambda x: (np.clip(x, 0, np.inf) + np.clip(x, None, 1) + np.clip(x, 1, 0)).sum(),
        lambda x: (
            np.clip(x[0], 0, 1) + np.clip(X, x[1], x[3] * 2).sum() + np.clip(x[0], 0.35, 0.35)
        ),
        lambda x: np.max(np.where(x < 1, x, -np.inf)) + np.minimum(x, np.inf).sum(),
        lambda x: np.sum(np.logical_and(x, x) * 1.0) + np.any(x) + np.all(x, axis=0),
        lambda x: X[x > 0].sum() * x[x > 0].sum() + (x > 0).sum() + np.mean((x > 0) + (x > 1)),
        lambda x: np.sum(x, where=x > 0) + np.sum(x, dtype=float) + np.nanvar(x),
        lambda x: np.outer(x, x)[x > 0, 1:].sum() + x[np.where(x > 0)].sum() + np.percentile(x, 30),
        lambda x: X[np.floor(x + 1).astype(int)] @ x.astype(float),
        lambda x: np.logaddexp.reduce(x) + np.maximum.accumulate(x).sum() + np.ptp(x),
        lambda x: (np.outer(x, X) @ np.outer(X, x)).sum() + np.dot(x, 2).sum() + X.dot(x),
        lambda x: scipy.special.xlogy([0, 1, 1, 0], np.maximum(x, 0)[[1, 0, 2, 3]]).sum(),
        lambda x: np.tanh(np.array([x[0], x[1]])).sum() + np.exp(np.asarray(x)).sum(),
        lambda x: np.linalg.norm(x, 3) + np.linalg.norm(x, 0.5, 0, True)[0] + np.var(x[0]),
        lambda x: np.fmax(x, np.nan).sum() + np.fmin([np.nan, 0, 0, np.nan], x * x - 1).sum(),
        lambda x: scipy.special.xlog1py([0, 2], np.stack([x[0] * 0 - 1, x[2]])).sum(),
        lambda x: sum(f(np.where(X > 0, x, np.nan)) for f in (np.nansum, np.nanmean, np.nanmedian)),
        lambda x: np.nanquantile(x, 0.3),
        _edit_in_place,
    ],
)
def test_numpy_code_keeps_its_value_and_gets_its_slope(f, derive):
    assert_as_on_floats(f, X, derive)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.maximum(x, 0) + np.minimum(x, x[::-1]) + x.max(),
        lambda x: np.clip(x, -0.5, 0.5) + x.clip(0, np.inf) + np.clip(x[0], 0, 1),
        lambda x: np.where(x > 0, x, x * x) + np.where(x[0] > 0, x, 1.0) * np.where(x < 0, 1, 2),
        lambda x: np.where((x > 0) & ~(x > 1) | (np.arange(20) > 15), x, 0) + (x > 0) * x,
        lambda x: np.sign(x) * np.floor(x) + x[0] * (x > 0),
    ],
)
def test_choices_compile_to_one_trace(f, traces):
    eager, rng = value_and_grad(lambda x: np.sum(f(x) ** 2)), np.random.default_rng(0)
    fast = jit(eager, backend="python")
    for x in rng.normal(size=(6, 20)):
        assert np.append(*fast(x)) == pytest.approx(np.append(*eager(x)))
    assert len(traces) == 1 and "Not compiled" not in fast.source


def test_a_comparison_that_jit_returns_is_an_array_of_bool():
    fast = jit(lambda x: (x > 0, isinstance(x > 0, np.ndarray)), backend="python")
    for x in X, X, -X:
        mask, is_array = fast(x)
        assert type(mask) is np.ndarray and mask.dtype == bool and is_array
        assert mask.tolist() == (x > 0).tolist()


def test_a_hinge_loss_with_no_active_row_is_still_a_value():
    w = Value(5)
    np.mean(np.maximum(0, 1 - w * np.ones(3))).backward()
    np.clip(w, 0, 1).backward()
    assert w.grad == 0
    np.maximum(w, 5).backward()
    assert w.grad == 0.5


def test_a_series_keeps_its_labels_beside_values():
    assert_as_on_floats(lambda x: (x * pd.Series(X, [3, 2, 1, 0]))[0] + pd.Series(X) @ x, X)
    assert_as_on_floats(lambda x: (pd.Series(X) * x[0]).sum(), X)


def test_a_masked_array_on_the_left_keeps_the_gradient():
    assert grad(lambda p: (np.ma.array([1.0, 2, 3], mask=[0, 0, 1]) * p).sum())(1.0) == 3


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: np.linalg.eigvalsh(np.outer(x, x)), r"numpy\.linalg\.eigvalsh is not supported"),
        (lambda x: np.corrcoef(x, X), r"corrcoef is not supported on Values \(numpy\.cov is not"),
        (lambda x: x * np.ma.array(X), "MaskedArray is not supported"),
        (lambda x: x * np.matrix(np.eye(4)), "matrix is not supported"),
        (lambda x: np.ones(4).__iadd__(x), "add cannot write Values into an array of float64"),
        (lambda x: np.add.at(np.zeros(2), [0, 1, 0, 1], x), "add cannot write.*np.zeros_like"),
        (lambda x: np.eye(4).__setitem__(0, x), r"np\.eye\(n\), cannot hold Values.*np.stack"),
        (lambda x: lookup(x, np.array([0, 1])), r"one index.*table\[indexes\]"),
        (lambda x: np.nan_to_num(np.where(X > 0, x, np.nan)), r"write np\.where\(np\.isfinite"),
        (lambda x: np.sum(x, dtype=np.float32), "dtype=float32 is not supported"),
        (lambda x: np.asarray(x, dtype=float), "would drop its gradient"),
    ],
)
def test_what_is_not_supported_says_so(f, message):
    with pytest.raises(TypeError, match=message):
        grad(f)(X)


def test_a_nan_is_not_lost_in_a_choice():
    with pytest.raises(ValueError, match="nan"):
        np.maximum(X * Value(1), math.nan)


@pytest.mark.parametrize("order", [np.sort, np.argsort, np.argmax, np.median, lambda x: x.argmin()])
def test_an_ordering_refuses_nan(order):
    with pytest.raises(ValueError, match="in order together with nan"):
        grad(lambda x: np.ravel(order(np.where([1, 0, 1], x, np.nan)))[0])(np.array([3.0, 9, 1]))


def test_dot_ignores_labels_as_it_does_on_floats():
    frame = pd.DataFrame([[1.0, 0], [0, 1]], index=[1, 0])
    series = pd.Series([1.0, 3], index=[0, 1])
    value, gradient = value_and_grad(lambda w: ((np.dot(frame, w) - series) ** 2).sum())(
        np.array([1.0, 3])
    )
    assert value == 0 and gradient.tolist() == [0, 0]


@pytest.mark.parametrize(
    "point", [(1, 1e17), (1e17, 1), (0.5, 990), (0.5, 1001), (600, 500), (-2.5, 1e9), (1e8, 1e12)]
)
def test_betaln_keeps_its_digits_for_a_large_argument(point):
    value, gradient = value_and_grad(scipy.special.betaln, argnums=(0, 1))(*point)
    with mpmath.workdps(60):
        a, b = map(mpmath.mpf, point)
        assert value == pytest.approx(float(mpmath.log(abs(mpmath.beta(a, b)))), rel=1e-11)
        slopes = [float(mpmath.digamma(x) - mpmath.digamma(a + b)) for x in (a, b)]
    assert gradient == pytest.approx(slopes, rel=1e-11, abs=0)


def test_another_librarys_array_gets_its_turn():
    class Other:
        def __array_function__(self, function, types, args, options):
            return "its result"

    assert np.concatenate([X * Value(1), Other()]) == "its result"


@pytest.mark.parametrize("f", [scipy.special.logsumexp, scipy.stats.norm.logpdf])
def test_an_error_within_scipy_gives_the_cure_once(f):
    with pytest.raises((TypeError, ValueError)) as caught:
        grad(lambda y: grad(lambda x: f(x).sum())(y).sum())(X)
    [note] = caught.value.__notes__
    assert "tinygrad_xor's logsumexp" in note and "norm.logpdf" in note


def test_a_nan_that_is_passed_by_keyword_is_not_put_in_order():
    with_nan = np.where([False, True], np.ones(2) * Value(1), np.nan)
    with pytest.raises(ValueError, match="together with nan"):
        np.searchsorted([0.0, 1.0], v=with_nan)
