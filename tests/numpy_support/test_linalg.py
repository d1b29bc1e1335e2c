"""`np.linalg` on `Value`s, against LAPACK's values and the derivatives of matrix calculus."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError, cholesky, det, inv, slogdet, solve

from tinygrad_xor import Value, grad, hessian, jacobian, jit, jvp

RNG = np.random.default_rng(0)
A, DIRECTION = RNG.normal(size=(2, 4, 4))
B, POSITIVE = RNG.normal(size=(4, 2)), A @ A.T + np.eye(4)


def close(expected):
    return pytest.approx(expected, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize(
    "a", [A, -A[::-1], np.eye(4)[[1, 2, 0, 3]], A + np.diag(1e-18 - np.diag(A))]
)
def test_values_and_slopes_with_any_pivots(a):
    inverse = inv(a)
    speed = -inverse @ DIRECTION @ inverse
    for f, slope in [
        (inv, speed),
        (lambda m: solve(m, B), speed @ B),
        (lambda m: solve(m, B[:, 0]), speed @ B[:, 0]),
        (det, det(a) * np.trace(inverse @ DIRECTION)),
        (lambda m: slogdet(m).logabsdet, np.trace(inverse @ DIRECTION)),
        (lambda m: slogdet(m).sign, 0),
    ]:
        assert jvp(f, a, DIRECTION) == (close(f(a)), close(slope))


def test_only_the_right_hand_side_may_hold_values():
    assert jacobian(lambda b: solve(A, b))(B[:, 0]) == close(inv(A))


def test_cholesky_reads_the_lower_triangle_alone():
    lower, speed = jvp(cholesky, np.tril(POSITIVE), DIRECTION)
    assert lower == close(cholesky(POSITIVE))
    assert np.tril(speed @ lower.T + lower @ speed.T) == close(np.tril(DIRECTION))
    assert not np.triu(speed, 1).any()


def test_second_derivatives():
    expected = -np.einsum("jk,li->ijkl", inv(A), inv(A))
    assert hessian(lambda m: slogdet(m)[1])(A) == close(expected)


@pytest.mark.parametrize(
    "f", [inv, det, cholesky, lambda m: slogdet(m)[1], lambda m: solve(m, B[None])]
)
def test_a_stack_of_matrices(f):
    stack = np.stack([POSITIVE, 2 * POSITIVE + 1])
    assert jvp(f, stack, stack)[0] == close(f(stack))


def test_compiled_code_follows_a_change_of_pivot():
    fast = jit(grad(det), backend="python")
    for a in A, A * 1.1, A[::-1], A:
        assert fast(a) == close(det(a) * inv(a).T)
    assert "Not compiled" not in fast.source
    with pytest.raises(LinAlgError):
        fast(np.ones((4, 4)))


@pytest.mark.parametrize("f", [inv, det, slogdet, cholesky, lambda m: solve(m, np.ones(2))])
@pytest.mark.parametrize("a", [[[1, 2], [2, 4]], [[1, 2, 3], [4, 5, 6]], [1, 2]])
def test_a_singular_matrix_or_a_wrong_shape_raises_numpys_error(f, a):
    with pytest.raises(LinAlgError):
        f(np.array(a) * Value(1))


def test_det_refuses_a_pivot_that_is_only_rounding_error():
    with pytest.raises(LinAlgError, match="nearly singular"):
        hessian(det)(np.array([[0.1, 0.3, 0.5], [0.2, 0.6, 0.1], [0.7, 2.1, 0.9]]))
    assert grad(det)(np.diag([1e-30, 1.0])).tolist() == [[1, 0], [0, 1e-30]]  # small, but exact


@pytest.mark.skipif(np.__version__ < "2", reason="upper= came with NumPy 2")
def test_the_upper_cholesky_factor_reads_the_upper_triangle():
    a = np.triu(POSITIVE)
    value, _ = jvp(lambda a: cholesky(a, upper=True), a, DIRECTION)
    assert value == close(cholesky(a, upper=True))
