import math
import sys
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase
from testing.gradient import layers

import tinygrad_xor as tx
from tinygrad_xor.testing import assert_gradient


@contextmanager
def profile(**changes):
    settings.register_profile("changed", settings(), **changes)
    settings.load_profile("changed")
    try:
        yield
    finally:
        settings.load_profile("seeded")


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
        (math.sin, st.floats(), math.cos),
        (lambda p: p["a"] * p["b"], {"a": (0, 1), "b": (1, 2)}, None),
        (lambda v: np.sin(2 * v).sum(), [(-1, 1)] * 2, lambda v: 2 * np.cos(2 * np.array(v))),
        (lambda v: np.sin(v + v).sum(), [(-1, 1)] * 2, lambda v: 2 * np.cos(np.add(v, v))),
        (lambda v: math.prod(v + [2]), [(-1, 1)] * 2, lambda v: [2 * v[1], 2 * v[0]]),
        (lambda p: np.log(p).sum(), np.full(40, 0.3), lambda p: 1 / p),
    ],
)
def test_right_gradients_are_confirmed(f, domain, gradient):
    with profile(max_examples=40):
        assert assert_gradient(f, domain, gradient) is None


def test_a_failure_is_shrunk_and_reads_as_one_short_message():
    with pytest.raises(AssertionError) as caught:
        assert_gradient(lambda x: x * x, (-100, 100), lambda x: 2 * x if x < 6.5 else -2 * x)
    lines = str(caught.value).splitlines()
    assert lines[0] == "wrong gradient at x = 7.0"
    assert caught.value.x == 7
    assert len(lines) == 3 and not hasattr(caught.value, "__notes__")


@pytest.mark.parametrize(
    ("f", "domain"),
    [(tx.log, (-2, -1)), (tx.tanh, (30, 40)), (abs, st.just(0)), (abs, st.nothing())],
)
def test_checking_too_little_is_a_failure(f, domain):
    with profile(max_examples=20), pytest.raises(AssertionError, match="too little was checked"):
        assert_gradient(f, domain)


def test_the_users_settings_are_respected():
    points = set()
    with profile(max_examples=7):
        assert_gradient(math.exp, (1, 2), lambda x: points.add(x) or math.exp(x))
    assert 1 < len(points) <= 7


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        ([], "empty"),
        ((1, 1), "low < high"),
        ((2, 1), "low < high"),
        ((0, math.nan), "low"),
        ("0 to 1", "a domain is"),
        ({"w": np.ones(2), "b": (0, 1)}, "a domain is"),
    ],
)
def test_a_bad_domain_is_explained(domain, message):
    with pytest.raises(ValueError, match=message):
        assert_gradient(tx.sin, domain)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    with pytest.raises(ImportError, match=r"tinygrad_xor\[testing\]"):
        assert_gradient(tx.sin, (0, 1))


def test_a_layer_is_checked_in_one_line_at_points_like_the_example():
    f, x, vjp = layers.affine(np.random.default_rng(0))
    x["w"], seen = (100 * x["w"]).astype(np.float32), []
    with profile(max_examples=10):
        assert_gradient(f, x, vjp=lambda p, up: seen.append(p["w"]) or vjp(p, up))
        with pytest.raises(AssertionError, match=r'x\["b"\]: fail') as caught:
            assert_gradient(f, x, vjp=layers.planted(vjp, "b", ..., 2))
    assert all(w.shape == (10, 7) and w.dtype == np.float32 and 50 < w.std() < 150 for w in seen)
    assert len({w[0, 0] for w in seen}) > 5 and (caught.value.x["w"] == x["w"]).all()


def test_points_of_the_other_sign_are_drawn_too():
    with pytest.raises(AssertionError, match="wrong gradient"):
        assert_gradient(abs, 2.0, lambda x: 1)


@pytest.mark.parametrize("domain", [(-1, 1), st.floats(-1, 1)], ids=["interval", "strategy"])
def test_passes_that_crowd_around_zero_do_not_count(domain):
    with pytest.raises(AssertionError, match="too little was checked"):
        assert_gradient(lambda x: x if abs(x) < 1e-3 else math.nan, domain, lambda x: 1)


@pytest.mark.parametrize(("edge", "is_enough"), [(0.05, False), (0.15, True)])
def test_a_tenth_of_the_domain_must_pass(edge, is_enough):
    with nullcontext() if is_enough else pytest.raises(AssertionError, match="too little"):
        assert_gradient(lambda x: x if x < edge else math.nan, (0, 1), lambda x: 1)


def test_an_error_in_a_twentieth_of_the_domain_is_found():
    with pytest.raises(AssertionError, match=r"wrong gradient at x = 0\.3"):
        assert_gradient(lambda x: x, (0, 1), lambda x: 1 + (0.32 < x < 0.37))


def test_a_faint_term_that_is_missing_in_float32_is_found():
    def f(w):
        w = np.float32(w)
        return np.tanh(w).sum() + np.float32(1e-4) * (w**2).sum()

    with pytest.raises(AssertionError, match="wrong gradient"):
        assert_gradient(f, [(-3, 3)] * 3, lambda w: 1 - np.tanh(np.float32(w)) ** 2)


def test_a_gradient_that_is_slightly_off_in_many_places_is_not_green():
    with pytest.raises(AssertionError, match="slightly off"):
        assert_gradient(math.exp, (0, 1), lambda x: math.exp(x) * (1 + 1e-6 * (x > 0.6)))


def test_a_shape_error_in_half_the_domain_is_raised():
    with pytest.raises(ValueError, match="mismatch"):
        assert_gradient(lambda x: x if x < 0 else np.ones(2) @ np.ones(3), (-1, 1), lambda x: 1)


def test_two_calls_keep_their_saved_examples_apart():
    database = InMemoryExampleDatabase()
    with profile(derandomize=False, database=database, max_examples=20):
        with pytest.raises(AssertionError):
            assert_gradient(math.sin, (0, 1), math.sin)
        saved = {key: set(examples) for key, examples in database.data.items() if examples}
        assert_gradient(math.sin, (0, 1), math.cos)
    assert saved and all(database.data[key] == examples for key, examples in saved.items())


def test_a_saved_failure_is_tried_first_the_next_time():
    points = []

    def failure():
        with pytest.raises(AssertionError) as caught:
            assert_gradient(abs, (0, 100), lambda x: points.append(x) or (1 if x < 6.5 else 2))
        return caught.value.x

    with profile(derandomize=False, database=InMemoryExampleDatabase()):
        saved = failure()
        points.clear()
        assert failure() == saved == points[0]


def test_every_part_of_an_interval_is_visited():
    points = []
    assert_gradient(math.exp, (1, 2), lambda x: points.append(x) or math.exp(x))
    assert {int(40 * (x - 1)) for x in points} >= set(range(40))


@settings(max_examples=5)
@given(st.floats(1, 2))
def test_it_works_within_a_hypothesis_test(k):
    assert_gradient(lambda x: math.sin(k * x), (-1, 1), lambda x: k * math.cos(k * x))
    with pytest.raises(AssertionError, match="wrong gradient"):
        assert_gradient(math.sin, (-1, 1), lambda x: k + 1)
