"""What the compiler cannot see, it does not compile, and it says so once."""

import contextvars
import copy
import functools
import itertools
import logging
import math
import os
import pprint
import random
import sys
import threading
import time
import warnings
from collections import defaultdict, namedtuple
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from enum import Enum
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special
from scipy.interpolate import CubicSpline
from support import relatively, set_weights

import tinygrad_xor as tx
from tinygrad_xor import MLP, Module, Value, fit, grad, jit

K, LOG = 1.0, logging.getLogger("purity")

# Each of these returns a way to read a number, which is 1, and a way to make it 5.


def a_file(path, patch):
    path.write_text("1")
    return lambda: float(path.read_text()), lambda: path.write_text("5")


def a_file_by_name(path, patch):
    path.write_text("1")
    name = str(path)
    return lambda: float(np.loadtxt(name)), lambda: path.write_text("5")


def the_environment(path, patch):
    patch.setenv("SCALE", "1")
    return lambda: float(os.environ["SCALE"]), lambda: patch.setenv("SCALE", "5")


def an_import_within(path, patch):
    def read():
        from os import getenv

        return float(getenv("SCALE", "1"))

    return read, lambda: patch.setenv("SCALE", "5")


def the_clock(path, patch):
    deadline = time.monotonic() + 1000
    return (
        lambda: 1 if time.monotonic() < deadline else 5,
        lambda: patch.setattr(time, "monotonic", lambda: deadline),
    )


def evaluated_text(path, patch):
    return lambda: eval("K"), lambda: patch.setitem(globals(), "K", 5)


def a_computed_global(path, patch):
    return lambda: globals()["K"], lambda: patch.setitem(globals(), "K", 5)


def a_context_variable(path, patch):
    k = contextvars.ContextVar("k", default=1)
    return lambda: k.get(), lambda: k.set(5)


def a_thread_local(path, patch):
    local = threading.local()
    local.k = 1
    return lambda: local.k, lambda: setattr(local, "k", 5)


def an_iterator(path, patch):
    ones_then_fives = itertools.cycle([1] * 500 + [5] * 1000)
    return lambda: next(ones_then_fives), lambda: list(itertools.islice(ones_then_fives, 500))


def a_spline(path, patch):
    spline = CubicSpline([0, 1, 2], [1, 1, 1])
    return lambda: float(spline(1)), lambda: np.multiply(spline.c, 5, out=spline.c)


def a_mask(path, patch):
    array = np.ma.array([1.0, 4.0], mask=[False, True])
    return lambda: float(array.sum()), lambda: array.mask.fill(False)


def a_record(path, patch):
    row = (table := np.ones(2, [("k", float)]))[0]
    return lambda: float(row["k"]), lambda: table["k"].fill(5)


def a_frame(path, patch):
    frame = pd.DataFrame({"flat": [1.0], "detach": [0.0]})
    return lambda: float(frame["flat"].sum()), lambda: frame.__setitem__("flat", 5.0)


def a_cache(path, patch):
    k = [1]
    cached = functools.cache(lambda: k[0])
    return lambda: cached(), lambda: (k.insert(0, 5), cached.cache_clear())


def a_template(path, patch):
    box = SimpleNamespace(k=1)
    return lambda: int("{0.k}".format(box)), lambda: setattr(box, "k", 5)  # noqa: UP030, UP032


def a_comparison_of_namespaces(path, patch):
    box, usual = SimpleNamespace(k=1), SimpleNamespace(k=1)
    return lambda: 1 if box == usual else 5, lambda: setattr(box, "k", 5)


def a_search_of_a_list(path, patch):
    box, boxes = Settings(), [Settings(), Settings(Mode.CUBE)]
    return lambda: 1 + 4 * boxes.index(box), lambda: setattr(box, "mode", Mode.CUBE)


def a_saved_model(path, patch):
    def save(number):
        set_weights(MLP(1, [1]), [0, number]).save(path)

    save(1)
    return lambda: MLP.load(path)([0]).data, lambda: save(5)


def a_pattern(path, patch):
    box = SimpleNamespace(k=1)

    def read():
        match box:
            case SimpleNamespace(k=k):
                return k

    return read, lambda: setattr(box, "k", 5)


def a_new_dict(path, patch):
    box = type("Box", (), {})()
    box.k = 1
    return lambda: box.k, lambda: setattr(box, "__dict__", {"k": 5})


def a_new_class(path, patch):
    box = type("Box", (), {"k": 1})()
    return lambda: box.k, lambda: setattr(box, "__class__", type("Box", (), {"k": 5}))


def any_attribute(path, patch):
    class Box:
        def __getattr__(self, name):
            return table[name]

    box, table = Box(), {"k": 1}
    return lambda: box.k, lambda: table.update(k=5)


def a_caught_attribute(path, patch):
    box = type("Box", (), {})()

    def read():
        try:
            return box.k
        except AttributeError:
            return 1

    return read, lambda: setattr(type(box), "k", 5)


def a_variable_that_is_not_set_yet(path, patch):
    def read():
        try:
            return k
        except NameError:
            return 1

    def change():
        nonlocal k
        k = 5

    k = 0
    del k
    return read, change


def a_constructor(path, patch):
    class Box:
        def __init__(self):
            self.k = K

    return lambda: Box().k, lambda: patch.setitem(globals(), "K", 5)


def a_patched_library(path, patch):
    return lambda: math.tau // 6, lambda: patch.setattr(math, "tau", 30)


def an_attribute_of_a_weight(path, patch):
    w = Value(0)
    w.k = 1
    return lambda: w.k, lambda: setattr(w, "k", 5)


def the_mode_of_a_module(path, patch):
    model = MLP(1, [1])
    return lambda: 1 if model.layers[0].training else 5, model.eval


def a_library_function_under_another_name(path, patch):
    box, fields_of = Settings(scales=1), asdict
    return lambda: fields_of(box)["sca" + "les"], lambda: setattr(box, "scales", 5)


class Plain:
    def __init__(self):
        self.k = 1

    def __repr__(self):
        return str(self.k)

    @classmethod
    def make(cls):
        return cls()


def getattr_within_a_partial(path, patch):
    get = functools.partial(getattr, box := Plain())
    return lambda: get("k"), lambda: setattr(box, "k", 5)


def an_f_string(path, patch):
    box = Plain()
    return lambda: int(f"{box}"), lambda: setattr(box, "k", 5)


def an_f_string_of_a_dataclass(path, patch):
    box = Settings(scales=1)
    return lambda: int(f"{box}"[-2]), lambda: setattr(box, "scales", 5)


def a_constructor_behind_a_class_method(path, patch):
    class Box(Plain):
        def __init__(self):
            self.k = K

    box = Box()
    return lambda: box.make().k, lambda: patch.setitem(globals(), "K", 5)


def a_method_that_numpy_calls(path, patch):
    class Box:
        def sum(self, **options):
            return K

    box, total = Box(), np.sum
    return lambda: total(box), lambda: patch.setitem(globals(), "K", 5)


def the_parameters_of_a_module(path, patch):
    class Own(Module):
        def __init__(self):
            self.weights = [Value(0)]

    model = Own()
    return lambda: len(model.parameters()), lambda: model.weights.extend(map(Value, range(4)))


SOURCES = [
    *[a_library_function_under_another_name, getattr_within_a_partial, an_f_string],
    *[an_f_string_of_a_dataclass, a_constructor_behind_a_class_method, a_method_that_numpy_calls],
    the_parameters_of_a_module,
    *[a_file, a_file_by_name, the_environment, an_import_within, the_clock, evaluated_text],
    *[a_computed_global, a_context_variable, a_thread_local, an_iterator, a_spline, a_mask],
    *[a_record, a_frame, a_cache, a_template, a_pattern, a_new_dict, a_caught_attribute],
    *[a_comparison_of_namespaces, a_search_of_a_list, a_saved_model],
    *[a_variable_that_is_not_set_yet, a_constructor, a_patched_library, an_attribute_of_a_weight],
    *[a_new_class, any_attribute, the_mode_of_a_module],
]


@pytest.mark.filterwarnings("ignore:jit runs")
@pytest.mark.parametrize("source", SOURCES)
def test_jit_gives_the_new_answer_wherever_a_number_comes_from(source, tmp_path, monkeypatch):
    read, change = source(tmp_path / "k.txt", monkeypatch)
    fast = jit(lambda x: x * read())
    assert [fast(2.0), fast(2.0), fast(2.0)] == relatively([2, 2, 2])
    change()
    assert fast(2.0) == relatively(10)


@pytest.mark.parametrize("source", SOURCES)
def test_so_does_fit(source, tmp_path, monkeypatch):
    read, change = source(tmp_path / "k.txt", monkeypatch)

    def hook(history):
        if len(history.loss) == 2:
            change()

    history = fit(
        MLP(1, [1], seed=0),
        [0, 1],
        [0, 1],
        loss=lambda p, y: 0 * p + read(),
        on_epoch=hook,
        epochs=3,
        jit=True,
    )
    assert history.loss == relatively([1, 1, 5])


class Mode(Enum):
    SQUARE, CUBE = 2, 3


@dataclass
class Settings:
    mode: Mode = Mode.SQUARE
    scales: list = field(default_factory=lambda: [1.0, 2.0])

    @staticmethod
    def half():
        return 0.5

    @classmethod
    def usual(cls):
        return cls()


@dataclass(frozen=True)
class Frozen:
    k: float = 2.0

    def __str__(self):
        return type(self).__name__


FROZEN = Frozen()
Point, SETTINGS, RNG = namedtuple("Point", "a b"), Settings(), random.Random(0)
CONFIG, BEAM = {"k": 2.0, "out": Path("out"), "day": date(2020, 1, 1)}, SimpleNamespace(load=2.0)
NET = MLP(1, [1], seed=0)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x**SETTINGS.mode.value * Settings.half() if SETTINGS.mode is Mode.SQUARE else 0,
        lambda x: x * Settings.usual().scales[1],
        lambda x: x * replace(SETTINGS, scales=[3.0]).scales[0],
        lambda x: Point(x, 2)._replace(b=3).a,
        lambda x: x * float(Fraction(1, 3)) * special.gamma(4) * np.finfo(float).eps,
        lambda x: x * np.r_[1.0, 2.0].sum() * np.linalg.norm(np.ones(2, np.float64)),
        lambda x: functools.reduce(lambda a, b: a * b, itertools.repeat(x, 3)),
        lambda x: x if K else RNG.random() + RNG.gauss(0, 1) + np.random.rand(),
        functools.partial(tx.mse, target=1.0),
        lambda x: x * FROZEN.k,
        functools.partial(lambda xp, x: xp.linalg.norm(xp.stack([x, x])), np),
        lambda x: x * CONFIG["k"] * CONFIG["day"].year + sys.float_info.epsilon,
        lambda x: NET([x]).data * BEAM.load * getattr(BEAM, "length", 1.0),
    ],
)
def test_everyday_python_is_known_to_be_pure(f, traces):
    fast = jit(f)
    assert [fast(0.5), fast(1.5)] == relatively([f(0.5), f(1.5)])
    assert len(traces) == 1 and fast.source.startswith("def")


@pytest.mark.filterwarnings("ignore:jit runs")
def test_two_truths_add_up_as_they_do_without_jit():
    fast = jit(lambda x: x[0] * ((x[0] > 0) + (x[1] > 0)))
    assert [fast(np.array([3.0, b])) for b in (-1.0, 1.0)] == [3, 3]
    assert [fast([3.0, b]) for b in (-1.0, 1.0)] == [3, 6]


class Chatty:
    log = LOG

    def __call__(self, x):
        self.log.warning("x is %r", x.data)


@pytest.mark.parametrize(
    "say",
    [
        lambda x: print(x.data),
        lambda x: print(f"{x.data:.3f}", file=sys.stderr),
        lambda x: sys.stdout.write(f"{x:.1f}\n"),
        lambda x: pprint.pprint({"x": x.data}),
        lambda x: LOG.warning("x is %s", x.data),
        lambda x: logging.getLogger("other").error(f"x is {x:.1f}"),
        Chatty(),
    ],
)
def test_a_function_that_prints_its_numbers_prints_as_it_does_without_jit(say, capsys, caplog):
    def printed(wrap):
        caplog.clear()
        slope = wrap(grad(lambda x: (say(x), x * x)[1]))
        assert [slope(x) for x in (1.0, 2.0, 2.0)] == [2, 4, 4]
        return capsys.readouterr(), caplog.messages

    with pytest.warns(RuntimeWarning, match="Print outside it"):
        assert printed(jit) == printed(lambda f: f) != (("", ""), [])


def test_a_print_or_a_logger_that_shows_no_number_costs_no_compiling(traces):
    is_verbose = False
    fast = jit(lambda x: (is_verbose and print(x)) or LOG.debug("x is %s", x) or x * x)
    assert [fast(x) for x in (1.0, 2.0, 3.0)] == [1, 4, 9] and len(traces) == 1


@pytest.mark.filterwarnings("ignore:jit runs")
def test_text_that_is_not_printed_still_counts():
    fast = jit(lambda x: print(x) or x * len(f"{x}"))
    assert [fast(1.0), fast(1.25)] == [3, 5]
    fast = jit(lambda x: print(y := math.floor(x)) or y)
    assert [fast(1.5), fast(2.5)] == [1, 2]


def test_an_iterator_as_an_argument_is_read_once():
    slope = jit(grad(lambda w, rows: sum((w * a - b) ** 2 for a, b in rows)))
    with pytest.warns(RuntimeWarning, match="zip"):
        assert [slope(1.0, zip([1, 2], [3, 5])) for _ in range(2)] == [-16, -16]
    with pytest.warns(RuntimeWarning, match="iterator"):
        assert jit(sum)(iter([1.0, 2.0])) == 3


@pytest.mark.parametrize(
    "f", [lambda x: 1 if (x > 0) is True else 2, lambda x: tx.atan2(0 * x, -1)]
)
def test_the_identity_of_a_bool_and_the_sign_of_a_zero_are_kept(f):
    fast = jit(f)
    assert [fast(x) for x in (-1.0, 1.0, -1.0)] == [f(x) for x in (-1.0, 1.0, -1.0)]


def test_a_whole_power_of_a_whole_number_is_exact():
    fast = jit(lambda n: 3**n)
    assert [repr(fast(n)) for n in (2, 3, -1, 40)] == [repr(3**n) for n in (2, 3, -1, 40)]


def test_a_copy_of_a_model_runs_its_own_weights():
    class Line(Module):
        def __init__(self):
            self.w, self.fast = Value(2), jit(self.slow)

        def slow(self, x):
            return self.w * x

    (model := Line()).fast(1.0)
    twin = copy.deepcopy(model)
    twin.w.data = 5
    assert (model.fast(1.0).data, twin.fast(1.0).data) == (2, 5)


def test_a_weight_times_an_array_takes_one_trace(traces):
    fast = jit(grad(lambda q: np.sum(q[0] * q[1:])))
    assert [fast(np.array([k, 2.0, 3.0])).tolist() for k in (1, 4)] == [[5, 1, 1], [5, 4, 4]]
    assert len(traces) == 1


@pytest.mark.filterwarnings("ignore:jit runs")
@pytest.mark.parametrize("library", ["jax.numpy", "torch", "collections"])
def test_an_unusual_argument_gives_the_result_of_f(library):
    module = pytest.importorskip(library)
    x = {
        "jax.numpy": lambda: module.array([1.0, 2.0]),
        "torch": lambda: module.tensor([1.0, 2.0], dtype=module.bfloat16),
        "collections": lambda: defaultdict(lambda: 2.0, {0: 1.0}),
    }[library]()
    passed, captured = jit(lambda x: float(x[0] + x[1])), jit(lambda k: k * float(x[0] + x[1]))
    assert [passed(x), passed(x), captured(1.0), captured(2.0)] == [3, 3, 3, 6]
    history = fit(MLP(1, [1]), [0], [0], loss=lambda p, y: 0 * p + float(x[1]), epochs=2, jit=True)
    assert history.loss == [2, 2]


def test_it_gives_up_with_one_warning_at_the_users_line():
    fast = jit(lambda x: x * (time.time() > 0))
    with pytest.warns(RuntimeWarning, match=r"time\.time.*pass in numbers") as caught:
        assert [fast(float(x)) for x in range(100)] == list(range(100))
    assert [warning.filename for warning in caught] == [__file__] and "time.time" in fast.source


def test_new_indexes_on_each_step_cost_few_traces_and_one_warning(traces):
    model, rng = MLP(2, [12, 12, 1], seed=0), random.Random(0)
    rows = [[rng.random(), rng.random()] for _ in range(100)]
    loss = jit(lambda ix: sum(model(rows[i]) for i in ix))
    with pytest.warns(RuntimeWarning, match=r"needs a plain number.*X\[i\]") as caught:
        for ix in [rng.sample(range(100), 4) for _ in range(64)]:
            assert loss(ix).data == relatively(sum(model(rows[i]).data for i in ix))
    assert (len(caught), len(traces)) == (1, 2)


def test_a_large_function_gets_one_trace_at_first_however_many_paths_it_takes(traces):
    fast, rng = jit(grad(lambda x: sum(max(v, 0) * v for v in x))), np.random.default_rng(0)
    for x in rng.normal(size=(16, 1000)):
        assert fast(x) == relatively(2 * np.maximum(x, 0))
    assert len(traces) == 1


@pytest.mark.parametrize(
    "step",
    [
        "np.sort(y)[0]",
        "np.select([y > 1], [y], 0).sum()",
        "y[(y > 1).astype(int)].sum()",
        "special.softmax(y)[0]",
        "math.exp(y[0])",
        "np.fft.fft(y).real",
    ],
)
@pytest.mark.parametrize("tool", [jit, tx.vmap])
def test_the_warning_names_the_users_line_that_is_at_fault(tool, step):
    scope = {"np": np, "special": special, "math": math}
    source = f"def f(x):\n    y = x + 1 if x[0] < 99 else x\n    return {step}"
    exec(compile(source, "model.py", "exec"), scope)
    fast, rows = tool(scope["f"]), np.random.default_rng(0).normal(size=(100, 40))
    with pytest.warns(RuntimeWarning, match=r"line 3 of model\.py") as caught:
        found = [fast(row) for row in rows] if tool is jit else fast(rows)
    assert np.array(found) == relatively(np.array(list(map(scope["f"], rows))))
    assert len(caught) == 1


def test_many_shapes_that_come_again_all_get_their_traces(traces):
    fast, rng = jit(sum), random.Random(0)
    with warnings.catch_warnings(action="error"):
        for _ in range(1500):
            fast([1.0] * rng.randrange(100, 120))
    assert len(traces) == 20


def test_a_function_too_long_to_print_runs_eagerly(monkeypatch):
    monkeypatch.setattr("tinygrad_xor.compiler.printer.MAX_LINES", 5)
    with pytest.warns(RuntimeWarning, match="over 5 lines"):
        assert jit(lambda x: sum(map(tx.exp, x)))([0.0] * 6) == 6
