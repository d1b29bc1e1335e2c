"""A compiled function sees every change to what it captures, and may make none itself."""

import functools
import itertools
import logging
import os
import random
import sys
import types
import weakref
from collections import UserDict, deque
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest

from tinygrad_xor import MLP, Value, grad, jit, primitive

SCALE = 1.0


def through_a_helper(x):
    return sum(SCALE * v for v in [x])


def test_a_captured_number():
    k = 1.0
    fast = jit(lambda x: k * x)
    assert fast(1.0) == 1
    k = 5.0
    assert fast(1.0) == 5


def test_a_global_through_helpers_and_other_compiled_functions(monkeypatch):
    inner = jit(functools.partial(through_a_helper))
    root = primitive("root", lambda x: x, lambda x, out: SCALE)
    functions = [inner, jit(lambda x: inner(x)), jit(grad(through_a_helper)), jit(grad(root))]
    assert [f(1.0) for f in functions] == [1] * 4
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 5.0)
    assert [f(1.0) for f in functions] == [5] * 4


class Settings:
    shared = 1.0

    def __init__(self):
        self.k = 1.0

    @property
    def twice(self):
        return self.k

    def get(self):
        return self.k


@dataclass(slots=True)
class Slotted:
    k: float = 1.0


def a_module():
    module = types.ModuleType("config")
    module.k = 1.0
    return module


def with_a_default():
    return lambda k=1.0: k


def set_k(holder):
    holder.k = 5.0


def set_first(holder):
    holder[0] = 5.0


CAPTURED = {
    "attribute": (Settings, lambda h: h.k, set_k),
    "property": (Settings, lambda h: h.twice, set_k),
    "method": (Settings, lambda h: h.get(), set_k),
    "getattr": (Settings, lambda h: getattr(h, "K".lower()), set_k),
    "new attribute": (Settings, lambda h: h.shared, lambda h: setattr(h, "shared", 5)),
    "class attribute": (
        lambda: type("Own", (Settings,), {})(),
        lambda h: h.shared,
        lambda h: setattr(type(h), "shared", 5),
    ),
    "slot": (Slotted, lambda h: h.k, set_k),
    "namespace": (lambda: types.SimpleNamespace(k=1), lambda h: h.k, set_k),
    "module": (a_module, lambda h: h.k, set_k),
    "attrgetter": (
        lambda: (Settings(), attrgetter("k")),
        lambda h: h[1](h[0]),
        lambda h: set_k(h[0]),
    ),
    "new on a class": (lambda: type("Own", (), {}), lambda h: getattr(h, "k", 1), set_k),
    "new on a module": (lambda: types.ModuleType("own"), lambda h: getattr(h, "k", 1), set_k),
    "new on a Value": (lambda: Value(0), lambda h: getattr(h, "k", 1), set_k),
    "label": (
        lambda: Value(0, label="a"),
        lambda h: len(h.label),
        lambda h: setattr(h, "label", "hello"),
    ),
    "list": (lambda: [1.0], sum, set_first),
    "longer list": (lambda: [1.0], sum, lambda h: h.append(4)),
    "nested": (
        lambda: ({"a": [[1]]},),
        lambda h: h[0]["a"][0][0],
        lambda h: set_first(h[0]["a"][0]),
    ),
    "dict": (lambda: {0: 1}, lambda h: h[0], set_first),
    "UserDict": (lambda: UserDict({0: 1}), lambda h: h[0], set_first),
    "set": (lambda: {1}, sum, lambda h: h.add(4)),
    "deque": (lambda: deque([1]), sum, set_first),
    "array": (lambda: np.ones(1), lambda h: h[0], set_first),
    "array of objects": (lambda: np.ones(1, object), lambda h: h[0], set_first),
    "bytearray": (lambda: bytearray([1]), sum, lambda h: h.append(4)),
    "default": (with_a_default, lambda h: h(), lambda h: setattr(h, "__defaults__", (5,))),
    "code": (
        lambda: lambda: 1,
        lambda h: h(),
        lambda h: setattr(h, "__code__", (lambda: 5).__code__),
    ),
    "another weight": (lambda: [Value(1)], lambda h: h[0], lambda h: h.__setitem__(0, Value(5))),
}


@pytest.mark.filterwarnings("ignore:jit runs")
@pytest.mark.parametrize("kind", CAPTURED)
def test_a_change_is_seen_on_the_next_call(kind, traces):
    make, read, change = CAPTURED[kind]
    holder = make()
    fast = jit(lambda x: x * read(holder))
    assert [fast(1.0), fast(1.0)] == [1, 1] and len(traces) == (kind != "attrgetter")
    change(holder)
    assert fast(1.0) == 5


@pytest.mark.parametrize("window", [types.MappingProxyType, dict.values, dict.items])
def test_a_change_is_seen_through_a_window_on_a_dict(window):
    view = window(settings := {1: 1.0})
    fast = jit(lambda x: x * len(view))
    assert fast(1.0) == 1
    settings[2] = 2.0
    assert fast(1.0) == 2


@pytest.mark.filterwarnings("ignore:jit runs")
def test_a_change_is_seen_through_a_weak_reference():
    reference = weakref.ref(settings := Settings())
    fast = jit(lambda x: x * reference().k)
    assert fast(1.0) == 1
    set_k(settings)
    assert fast(1.0) == 5


def test_a_model_that_is_rebound_or_altered():
    model = MLP(1, [2, 1], seed=0)
    fast = jit(lambda x: model(x))
    fast(1.0)
    model = MLP(1, [3, 1], seed=1)
    assert fast(1.0).data == model(1.0).data
    model.layers[0].neurons[1].activation = abs
    assert fast(1.0).data == model(1.0).data


def test_a_flag_that_is_switched_back_finds_its_old_trace(traces):
    is_on = True
    fast = jit(lambda x: x if is_on else -x)
    for is_on in [True, False] * 5:
        assert fast(1.0) == (1 if is_on else -1)
    assert len(traces) == 2


RNG, OWN, COUNTER = np.random.default_rng(0), random.Random(0), itertools.count()


@pytest.mark.parametrize(
    "draw",
    [
        lambda: random.random() < 1e-9,
        lambda: OWN.gauss(0, 1),
        lambda: np.random.rand() < 1e-9,
        lambda: RNG.random() < 1e-9,
        lambda: np.random.default_rng().random() < 1e-9,
        lambda: os.urandom(1)[0],
        lambda: next(COUNTER),
    ],
)
def test_random_numbers_are_drawn_eagerly(draw):
    with pytest.warns(RuntimeWarning, match="draws random numbers|not known to be pure"):
        jit(lambda x: x + draw())(1.0)


@pytest.mark.parametrize("make", [random.Random, np.random.default_rng, np.random.RandomState])
def test_a_trace_uses_up_no_random_numbers(make):
    ours, theirs = make(0), make(0)
    fast = jit(lambda x: x + ours.random())
    with pytest.warns(RuntimeWarning, match="draws random numbers"):
        assert [fast(0.0) for _ in range(3)] == [theirs.random() for _ in range(3)]


def test_keeping_state_happens_once_for_each_call():
    calls, log, settings, totals = 0, [], Settings(), np.zeros(1)

    def count(x):
        nonlocal calls
        calls += 1

    def remember(x):
        settings.last = x

    def add(x):
        totals[0] += 1

    for f, name in (
        (count, "calls"),
        (log.append, "a list"),
        (remember, "a list"),
        (add, "totals"),
    ):
        with pytest.warns(RuntimeWarning, match=f"keeps state, by changing {name}"):
            jit(f)(1.0)
    assert (calls, log, vars(settings), totals[0]) == (1, [1], {"k": 1, "last": 1}, 1)


def test_no_stand_in_stays_in_the_users_state():
    box, x = Settings(), 2.0
    box.last = x

    def remember(x):
        box.last = x
        return x * x

    with pytest.warns(RuntimeWarning, match="keeps state, by changing last"):
        assert jit(remember)(x) == 4
    assert type(box.last) is float


def test_a_call_that_happens_to_change_nothing_leaves_the_state_as_it_was():
    total, counts, recent = 0, {"n": 0, "any": False}, deque([0, 0], maxlen=2)

    def note(n):
        nonlocal total
        total += n
        counts["n"] += n > 1
        counts["any"] |= n > 1
        recent.append(n)
        return sum(recent)

    fast = jit(note)
    with pytest.warns(RuntimeWarning, match="keeps state"):
        assert repr((fast(0), total, counts)) == "(0, 0, {'n': 0, 'any': False})"
    assert list(map(type, [total, *counts.values(), *recent])) == [int, int, bool, int, int]
    assert repr((fast(2), total, counts)) == "(2, 2, {'n': 1, 'any': True})"


@pytest.mark.filterwarnings("ignore:jit runs")
def test_setting_up_once_and_logging_are_not_state():
    class Lazy:
        @functools.cached_property
        def k(self):
            return 3.0

    lazy, logger = Lazy(), logging.getLogger("lazy")
    fast = jit(lambda x: logger.debug("called") or lazy.k * x)
    assert [fast(1.0), fast(2.0)] == [3, 6] and fast.source.startswith("def")


@pytest.mark.parametrize(
    "wrap",
    [np.vectorize, lambda f: np.frompyfunc(f, 1, 1), lambda f: primitive("p", f, lambda x, out: 1)],
)
def test_a_change_is_seen_through_a_wrapper_that_is_called_on_a_constant(wrap):
    k = 1.0
    helper = wrap(lambda t: k * t)
    fast = jit(lambda x: x * float(helper(1.0)))
    assert fast(1.0) == 1
    k = 5.0
    assert fast(1.0) == 5


def test_a_module_of_ones_own_is_watched_even_with_a_standard_name(monkeypatch, tmp_path):
    wave = types.ModuleType("wave")
    wave.__file__ = str(tmp_path / "wave.py")
    exec("c = 1.0\ndef speed(x): return c * x", vars(wave))
    monkeypatch.setitem(sys.modules, "wave", wave)
    fast = jit(lambda x: wave.speed(x))
    assert fast(1.0) == 1
    wave.c = 5.0
    assert fast(1.0) == 5


def test_a_draw_that_a_library_makes_is_made_eagerly():
    torch = pytest.importorskip("torch")
    for draw in lambda: torch.rand(1).item(), lambda: pd.Series([1, 1]).sample().item():
        with pytest.warns(RuntimeWarning, match="not known to be pure"):
            jit(lambda x, draw=draw: x * (draw() > 1e-9))(1.0)
