import math

import mpmath as mp
import pytest
from support import relatively

from tinygrad_xor import (
    Value,
    bce,
    bce_with_logits,
    cross_entropy,
    half_squared_error,
    hessian,
    hinge,
    mse,
    value_and_grad,
)


@pytest.mark.parametrize(
    ("loss", "prediction", "target", "value", "slope"),
    [
        (mse, [1, 4], [0, 1], 5, [1, 3]),
        (half_squared_error, [1, 4], [0, 1], 5, [1, 3]),
        (mse, 3, [1], 4, 4),
        (hinge, 0.25, -1, 1.25, 1),
        (hinge, [2, 0], [1, 1], 0.5, [0, -0.5]),
        (bce, 0.25, 1, math.log(4), -4),
        (bce, 0.5, 0.25, math.log(2), 1),
        (bce, 1e-20, 0, 1e-20, 1),
        (bce, 1, 1, 0, -1),
        (bce, 0, 0, 0, 1),
        (bce_with_logits, 0, 1, math.log(2), -0.5),
        (bce_with_logits, 40, 0, 40, 1),
        (bce_with_logits, 40, 1, 4.248354255291589e-18, -4.248354255291589e-18),
        (bce_with_logits, -1000, 0.25, 250, -0.25),
        (cross_entropy, [1000, 0], 1, 1000, [1, -1]),
        (cross_entropy, [1000, 0], [0.75, 0.25], 250, [0.25, -0.25]),
        (cross_entropy, [0, 0], [0.75, 0.25], math.log(2), [-0.25, 0.25]),
        (cross_entropy, [1e308, -1e308], 0, 0, [0, 0]),
    ],
)
def test_values_and_slopes(loss, prediction, target, value, slope):
    assert value_and_grad(loss)(prediction, target) == (relatively(value), relatively(slope))
    assert type(loss(prediction, target)) is float


@pytest.mark.parametrize("logits", [[1, 2, 3], [60, 0, -5], [1e9, 1e9 + 1, 1e9 - 50]])
@pytest.mark.parametrize("target", [0, 2])
def test_cross_entropy_keeps_its_tails(logits, target):
    with mp.workdps(80):
        total = sum(map(mp.exp, logits))
        ps = [mp.exp(z) / total for z in logits]
        expected = [-mp.log(ps[target]), *[p - (i == target) for i, p in enumerate(ps)]]
        curvature = float(ps[0] * (1 - ps[0]))
    value, slopes = value_and_grad(cross_entropy)(logits, target)
    assert [value, *slopes] == relatively(list(map(float, expected)))
    assert hessian(cross_entropy)(logits, target)[0][0] == relatively(curvature, 1e-10)


@pytest.mark.parametrize(
    ("loss", "prediction", "target", "message"),
    [
        (bce, Value(40).sigmoid(), 0, "infinite.*bce_with_logits"),
        (bce, 1.5, 1, "no probability.*bce_with_logits"),
        (bce, 2, 2, "0 to 1"),
        (bce_with_logits, 0.5, -1, "0 to 1"),
        (hinge, 0.5, 0, "-1 and 1"),
        (cross_entropy, [1, 2], 2, "0 to 1, got 2"),
        (cross_entropy, [1, 2], -1, "got -1"),
        (cross_entropy, [1, 2], 0.5, "got 0.5"),
        (cross_entropy, [1, 2], [0, 1, 0], "class index or 2 probabilities"),
        (cross_entropy, [1, 2], [0.5, 0.501], "add up to 1"),
        (cross_entropy, [1, 2], [-1, 2], "at least 0"),
        (cross_entropy, 1, 0, "bce_with_logits"),
        (mse, [1, 2], 1, "2 outputs, got 1"),
    ],
)
def test_bad_arguments_are_explained(loss, prediction, target, message):
    with pytest.raises(ValueError, match=message):
        loss(prediction, target)


@pytest.mark.parametrize(
    ("p", "y", "curvature"), [(0.25, 1, 16), (0.5, 0.25, 4), (1, 1, 1), (0, 0, 1)]
)
def test_the_second_derivative_of_bce_exists_at_the_ends_too(p, y, curvature):
    assert hessian(bce)(p, y) == curvature
