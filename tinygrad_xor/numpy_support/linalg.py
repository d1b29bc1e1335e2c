"""Linear algebra on small matrices, which are lists of rows.

These are the textbook's algorithms, in plain scalar code. None needs a rule for its derivative:
run on `Value`s, each is a graph like any other. Every inner sum is a `dot`, and so one node.
"""

from functools import reduce
from math import prod
from typing import Any

from numpy.linalg import LinAlgError

from ..engine import number_of
from ..lists import dot
from ..ops import log, maximum, sqrt

Matrix = list[list[Any]]

LOST = 1e-9  # a pivot that shrank to this part of its entry keeps only 7 of its 16 digits


def factor(a: Matrix) -> tuple[Matrix, list[int], float]:
    """Find L and U whose product is `a` with its rows in another order (Doolittle's method).

    Return both in one matrix, without the ones on L's diagonal; that order; and its sign.
    """
    lu = [list(row) for row in a]
    order = list(range(len(a)))
    sign = 1.0
    for k in range(len(a)):
        column: list[Any] = []  # the entries of U above the diagonal
        for i, row in enumerate(lu):
            if column:
                row[k] = row[k] - dot(row[: len(column)], column)
            if i < k:
                column.append(row[k])
        # Dividing by the largest candidate keeps rounding errors from growing.
        sizes = [abs(number_of(row[k])) for row in lu[k:]]
        largest = reduce(maximum, sizes)
        if largest == 0:
            raise LinAlgError("Singular matrix")
        pivot = k + sizes.index(largest)
        if pivot != k:
            lu[k], lu[pivot] = lu[pivot], lu[k]
            order[k], order[pivot] = order[pivot], order[k]
            sign = -sign
        for row in lu[k + 1 :]:
            row[k] = row[k] / lu[k][k]
    return lu, order, sign


def solve(a: Matrix, b: Matrix) -> Matrix:
    """Return the x for which a @ x is b: substitute forwards through L, then back through U."""
    lu, order, _ = factor(a)
    columns = [list(column) for column in zip(*[b[i] for i in order])]
    for x in columns:
        for i, row in enumerate(lu):
            x[i] = x[i] - dot(row[:i], x[:i])
        for i, row in reversed(list(enumerate(lu))):
            x[i] = (x[i] - dot(row[i + 1 :], x[i + 1 :])) / row[i]
    return [list(row) for row in zip(*columns)]


def inv(a: Matrix) -> Matrix:
    identity = [[float(i == j) for j in range(len(a))] for i in range(len(a))]
    return solve(a, identity)


def det(a: Matrix) -> Any:
    lu, order, sign = factor(a)
    # Second derivatives divide by each pivot but the last, which magnifies its rounding error.
    for k in range(len(a) - 1):
        if abs(number_of(lu[k][k])) < LOST * abs(number_of(a[order[k]][k])):
            raise LinAlgError(
                "Matrix is so nearly singular that the derivatives of det cannot be trusted: "
                "add a small number to its diagonal, or use slogdet"
            )
    return sign * prod([row[i] for i, row in enumerate(lu)])


def slogdet(a: Matrix) -> tuple[Any, Any]:
    """Return the determinant's sign and the logarithm of its size, which cannot overflow."""
    lu, _, sign = factor(a)
    diagonal = [row[i] for i, row in enumerate(lu)]
    signs = [2.0 * (pivot > 0) - 1 for pivot in diagonal]
    return sign * prod(signs), sum(log(abs(pivot)) for pivot in diagonal)


def cholesky(a: Matrix) -> Matrix:
    """Return the lower triangle L for which L @ L.T is `a`. As in NumPy, only a's lower is read."""
    lower: Matrix = []
    for i, given in enumerate(a):
        row: list[Any] = []
        for j, above in enumerate(lower):
            row.append((given[j] - dot(row, above[:j])) / above[j])
        square = given[i] - dot(row, row)
        if square <= 0:
            raise LinAlgError("Matrix is not positive definite")
        lower.append([*row, sqrt(square)] + [0.0] * (len(a) - i - 1))
    return lower
