import math
import sys

import pytest
from hypothesis import settings
from hypothesis import strategies as st

import tinygrad_xor as tx
from tinygrad_xor.testing import assert_gradient


@pytest.mark.parametrize(
    ("f", "domain", "gradient"),
    [
        (tx.relu, (-1, 1), None),
        (tx.log, (-1, 1), None),
        (tx.cos, (-3, 3), None),
        (tx.sigmoid, (-30, 30), None),
        (lambda x: x * x, (-math.inf, math.inf), None),
        (lambda x: x[0] / x[1], [(-5, 5), st.floats(-2, 2)], None),
        (tx.logsumexp, st.lists(st.floats(-3, 3), min_size=1, max_size=3), None),
        (math.sin, (-10, 10), math.cos),
    ],
)
def test_right_gradients_are_confirmed(f, domain, gradient):
    assert assert_gradient(f, domain, gradient) is None


def test_a_failure_is_shrunk_and_reads_as_one_short_message():
    with pytest.raises(AssertionError) as caught:
        assert_gradient(lambda x: x * x, (-100, 100), lambda x: 2 * x if x < 6.5 else -2 * x)
    lines = str(caught.value).splitlines()
    assert lines[0] == "wrong gradient at x = 7.0"
    assert len(lines) == 3 and not hasattr(caught.value, "__notes__")


@pytest.mark.parametrize(
    ("f", "domain"),
    [(tx.log, (-2, -1)), (tx.tanh, (30, 40)), (abs, st.just(0)), (abs, st.nothing())],
)
def test_checking_too_little_is_a_failure(f, domain):
    with pytest.raises(AssertionError, match="too little was checked"):
        assert_gradient(f, domain)


def test_the_users_settings_are_respected():
    points = set()
    settings.register_profile("few", settings(), max_examples=7)
    settings.load_profile("few")
    try:
        assert_gradient(math.exp, (1, 2), lambda x: points.add(x) or math.exp(x))
    finally:
        settings.load_profile("seeded")
    assert 1 < len(points) <= 7


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        ([], "empty"),
        ((1, 1), "empty"),
        ((2, 1), "reversed"),
        ((0, math.nan), "low"),
        (3, "a domain is"),
    ],
)
def test_a_bad_domain_is_explained(domain, message):
    with pytest.raises(ValueError, match=message):
        assert_gradient(tx.sin, domain)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    with pytest.raises(ImportError, match=r"tinygrad_xor\[testing\]"):
        assert_gradient(tx.sin, (0, 1))
