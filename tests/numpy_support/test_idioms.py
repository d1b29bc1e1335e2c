"""Everyday NumPy gives its own value and its measured slope, eagerly and compiled, or raises."""

import numpy as np
import pytest
from numpy_support.idioms import IDIOMS
from numpy_support.test_dispatch import assert_as_on_floats, compiled

from tinygrad_xor import value_and_grad

X = np.array([0.35, -0.7, 1.9, 0.55, -1.25, 0.85])
REFUSED = {
    *["scipy.stats", "scipy's logsumexp", "scipy's cho_solve", "Bessel", "eigenvalues", "lstsq"],
    *["correlation", "covariance", "np.gradient", "interpolation", "spectrum", "causal attention"],
    *["matrix from entries", "recursion into zeros", "asarray of floats"],
}


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_is_right_or_raises(name):
    idiom = IDIOMS[name]  # if f could reach them all, one that uses scipy.stats would make it eager

    def f(x):
        results = np.ravel(idiom(x))
        return np.sum(results * np.cos(np.arange(results.size)))

    if name in REFUSED:
        with pytest.raises((TypeError, ValueError)):
            value_and_grad(f)(X)
    else:
        fast = compiled(f)
        fast(X * 1.01)
        assert_as_on_floats(f, X)
        assert_as_on_floats(f, X, lambda _: fast)
        assert "Not compiled" not in fast.source
