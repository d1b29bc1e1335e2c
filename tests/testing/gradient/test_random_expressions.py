"""Reverse mode, forward mode, compiled code and finite differences, held against each other."""

from collections import Counter

import pytest
from hypothesis import assume, find, given, settings
from hypothesis import strategies as st
from support import numbers

import tinygrad_xor as tx
from tinygrad_xor import Value, grad, hessian, jit, jvp, value_and_grad
from tinygrad_xor.testing import check_gradient, expressions
from tinygrad_xor.testing.gradient.strategies import OPERATIONS

# Away from 0, terms that cancel are of moderate size, so two orders of adding them agree closely.
MODERATE = st.lists(st.floats(0.1, 3) | st.floats(-3, -0.1), min_size=2, max_size=2)
ANYTHING = st.lists(st.floats(-3, 3) | st.floats(), min_size=2, max_size=2)


def outcome(f, *args):
    try:
        return f(*args)
    except (ValueError, ArithmeticError) as error:
        return type(error), str(error)


def from_source(expression):
    scope = {name: getattr(tx, name) for name in tx.__all__}
    exec(repr(expression), scope)
    return scope["f"]


@given(expressions(), numbers(2))
def test_an_expression_prints_as_python_that_computes_it(f, x):
    assert outcome(value_and_grad(from_source(f)), x) == outcome(value_and_grad(f), x)


@settings(max_examples=200)
@given(expressions(), MODERATE)
def test_reverse_and_forward_mode_agree(f, x):
    reverse = outcome(grad(f), x)
    assume(isinstance(reverse, list))
    leaves = list(map(Value, x))
    f(leaves).backward()
    assert [leaf.grad for leaf in leaves] == reverse
    forward = [jvp(f, x, direction)[1] for direction in ([1, 0], [0, 1])]
    assert forward == pytest.approx(reverse, rel=1e-9, abs=1e-9)


@pytest.mark.filterwarnings("ignore:jit runs.*carries on after an error")  # as for sqrt(0 * x)
@pytest.mark.filterwarnings("error:jit runs.*not known to be pure")
@settings(max_examples=250)
@given(expressions(), st.lists(ANYTHING, min_size=2, max_size=4))
def test_compiled_code_gives_the_eager_numbers_and_the_eager_errors(f, points):
    eager = value_and_grad(f)
    fast = jit(value_and_grad(from_source(f)))
    for x in points:
        expected, found = outcome(eager, x), outcome(fast, x)
        if isinstance(expected[0], float):
            assert [found[0], *found[1]] == pytest.approx(
                [expected[0], *expected[1]], rel=1e-12, abs=0
            )
        else:
            assert found == expected


def test_finite_differences_confirm_first_and_second_derivatives():
    verdicts = Counter()

    @settings(max_examples=50)
    @given(expressions(), MODERATE)
    def check(f, x):
        assume(isinstance(outcome(f, x), float))
        for function in f, lambda x: grad(f)(x)[0]:
            result = check_gradient(function, x)
            verdicts[result.verdict] += 1
            assert result.verdict != "fail", result

    check()
    assert verdicts["pass"] > 0.8 * verdicts.total()


@given(expressions(max_operations=4), MODERATE)
def test_hessians_are_symmetric(f, x):
    rows = outcome(hessian(f), x)
    assume(isinstance(rows, list))
    assert rows[0][1] == pytest.approx(rows[1][0], rel=1e-9, abs=1e-9)


def test_expressions_use_every_operation_and_share_parts():
    seen, shared = set(), []

    @settings(max_examples=200)
    @given(expressions())
    def collect(f):
        seen.update(op for op, _ in f.steps)
        shared.append("v1 =" in repr(f))

    collect()
    assert seen == set(OPERATIONS) and sum(shared) > len(shared) / 5


@pytest.mark.parametrize("name", ["sin", "cos", "log"])
def test_expressions_shrink_to_the_simplest_operation_that_will_do(name):
    """Each of these names is also part of a rarer one, such as asin or log2."""
    simplest = find(expressions(1), lambda f: name in repr(f))
    assert repr(simplest) == f"def f(x):\n    return {name}(x[0])"
