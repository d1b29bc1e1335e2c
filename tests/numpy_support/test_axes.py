"""`softmax` and `logsumexp` along the axes of an array. The oracle is SciPy."""

import numpy as np
import pytest
import scipy.special
from numpy_support.test_dispatch import assert_as_on_floats

from tinygrad_xor import Value, jit, logsumexp, maximum, softmax, tanh, value_and_grad

CUBE = np.random.default_rng(0).normal(size=(2, 3, 4))
both = pytest.mark.parametrize("ours", [softmax, logsumexp])


@both
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), (2, 0), (0, 1, 2)])
def test_values_and_shapes_are_scipys_and_slopes_are_measured(ours, axis):
    expected = getattr(scipy.special, ours.__name__)(CUBE * 400, axis=axis)
    found = ours(CUBE * 400, axis=axis)
    assert np.shape(found) == expected.shape and np.asarray(found).dtype == float
    assert found == pytest.approx(expected, rel=1e-12)
    weights = np.cos(np.arange(expected.size)).reshape(expected.shape)
    assert_as_on_floats(lambda x: np.sum(ours(x, axis) * weights), CUBE)


def test_with_an_axis_a_list_counts_as_an_array():
    assert softmax([[0, 0], [5, 5]], axis=1).tolist() == [[0.5, 0.5]] * 2
    assert softmax(np.zeros((0, 3)), axis=1).shape == (0, 3)


@both
def test_one_trace_serves_whichever_scores_are_on_top(ours, traces):
    eager = value_and_grad(lambda x: np.sum(ours(x, axis=1) ** 2))
    fast = jit(eager, backend="python")
    for x in np.random.default_rng(1).normal(size=(6, 5, 3)):
        assert np.append(*fast(x)) == pytest.approx(np.append(*eager(x)))
    assert len(traces) == 1 and "Not compiled" not in fast.source


@both
@pytest.mark.parametrize(
    ("xs", "axis", "message"),
    [
        (CUBE, 3, "axis 3 is out of bounds"),
        (CUBE, (1, 1), "repeated axis"),
        (np.zeros((2, 0)), 1, "at least one number"),
        (np.array([[0, np.nan]]), 1, "finite number"),
        (np.ma.array(CUBE, mask=CUBE > 0), 1, "MaskedArray"),
    ],
)
def test_bad_input_is_refused(ours, xs, axis, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ours(xs, axis)


def test_our_own_functions_refuse_a_masked_array_rather_than_drop_its_mask():
    masked = np.ma.masked_array([1.0, 2.0], mask=[False, True])
    for call in (lambda: tanh(masked), lambda: maximum(masked, Value(0))):
        with pytest.raises(TypeError, match="MaskedArray"):
            call()
