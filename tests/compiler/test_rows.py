"""`fit`, `predict` and `check_model` compile whatever is safe, and say when they did not."""

import random

import numpy as np
import pytest
from support import WAYS_TO_RUN, XS, YS, set_weights, weights, within

import tinygrad_xor as tx
from tinygrad_xor import MLP, SGD, Adam, Embedding, Module, Value, fit, lookup, mse, primitive
from tinygrad_xor.compiler.python_machine import PythonMachine
from tinygrad_xor.testing import check_model

pytestmark = pytest.mark.filterwarnings("ignore:the model ends no better")  # runs are short here

ROWS = np.random.default_rng(0).normal(size=(40, 2))
TARGETS = 2 * ROWS[:, 0] * ROWS[:, 1]
cube = primitive("cube", lambda x: x**3, lambda x, out: 3 * x * x)


class Own(MLP):
    def __call__(self, x):
        return super().__call__(x) + (x[0] if x[1] > 0 else 0)


class Table(Module):
    def __init__(self, pick):
        self.rows, self.pick = [[Value(i), Value(1)] for i in range(5)], pick

    def __call__(self, x):
        a, b = self.pick(self.rows, int(x[0] > 0) + 2 * int(x[1] > 0))
        return a * x[0] + b


class Dropout(MLP):
    def __call__(self, x):
        return super().__call__([v * (random.random() < 0.8) for v in x])


class Counting(MLP):
    calls = 0

    def __call__(self, x):
        self.calls += 1
        return super().__call__(x) * (1 + self.calls / 100)


def huber(prediction, target):
    error = abs(prediction - target)
    return 0.5 * error * error if error < 1 else error - 0.5


def network(kind=MLP, **settings):
    return lambda: kind(2, [4, 1], seed=0, **settings)


@pytest.mark.parametrize("batch_size", [None, 7])
@pytest.mark.parametrize(
    ("make", "loss", "reason"),
    [
        (network(Own), mse, ""),
        (network(), huber, ""),
        (network(), lambda p, y: max(0, 1 - p * y), ""),
        (network(activation=lambda x: x.tanh() + cube(x) / 100), mse, ""),
        (lambda: Table(lookup), mse, ""),
        (lambda: Table(lambda rows, i: rows[i]), mse, ""),
        (network(Dropout), mse, "draws random numbers"),
        (network(Counting), mse, "keeps state"),
    ],
)
def test_a_run_is_the_eager_run(make, loss, reason, batch_size):
    runs = []
    for jit in False, None:
        random.seed(0)
        model = make()
        history = fit(
            model, ROWS, TARGETS, loss=loss, epochs=5, batch_size=batch_size, seed=0, jit=jit
        )
        runs.append(history.loss + weights(model) + model.predict(ROWS))
    assert runs[0] == within(runs[1], 1e-9)
    assert reason in history.why_eager and bool(reason) == bool(history.why_eager)
    assert (history.backend == "eager") == bool(reason)


@pytest.mark.parametrize(
    ("settings", "backend", "reason"),
    [
        ({"epochs": 2}, "eager", "too small"),
        ({"jit": False}, "eager", "jit=False"),
        ({"epochs": 2, "jit": True}, "python", ""),
    ],
)
def test_the_history_says_whether_the_run_was_compiled(settings, backend, reason):
    history = fit(network()(), XS, YS, **settings)
    assert history.backend == backend and reason in history.why_eager


def test_more_paths_than_can_be_traced_are_run_eagerly():
    def make():
        return MLP(2, [30, 1], activation=lambda x: x if x > 0 else x / 10, seed=0)

    runs = [fit(make(), ROWS, TARGETS, epochs=3, jit=jit) for jit in (False, True)]
    assert runs[0].loss == within(runs[1].loss, 1e-9) and "too many paths" in runs[1].why_eager


def test_a_change_made_by_an_optimizers_own_step_is_seen():
    def run(jit):
        class Annealing(SGD):
            heat = 1.0

            def step(self):
                self.heat *= 0.5
                super().step()

        model = network()()
        optimizer = Annealing(model.parameters(), 0.1)
        loss = lambda p, y: optimizer.heat * mse(p, y)  # noqa: E731
        return fit(model, XS, YS, loss=loss, optimizer=optimizer, epochs=5, jit=jit).loss

    assert run(True) == within(run(False), 1e-12)


def test_weights_left_out_of_the_optimizer_stay_and_still_count():
    runs = []
    for jit in False, True:
        model = network()()
        fit(model, XS, YS, optimizer=Adam(model.parameters()[::-2], 0.1), epochs=5, jit=jit)
        runs.append(weights(model))
    assert runs[0] == within(runs[1], 1e-12) and runs[1][1::2] == weights(network()())[1::2]


def test_predict_and_check_model_compile_a_model_of_ones_own(traces):
    model = network(Own)()
    assert model.predict(ROWS) == [model(row).data for row in ROWS.tolist()] and len(traces) == 2
    assert check_model(model, XS, YS, huber) and len(traces) > 2


def test_a_model_may_clip_its_own_weights_and_a_loss_may_set_the_rate():
    class Clipped(Module):
        def __init__(self):
            self.w = Value(5)

        def __call__(self, x):
            self.w.data = min(self.w.data, 1)
            return self.w * x

    def loss(prediction, target):
        optimizer.lr /= 2
        return prediction

    model = Clipped()
    model.w.data = 5
    optimizer = SGD(model.parameters(), 1)
    history = fit(model, [1], [0], loss=loss, optimizer=optimizer, epochs=3, jit=True)
    assert (model.w.data, history.backend) == (1 - 0.5 - 0.25 - 0.125, "eager")


def test_a_column_of_ints_and_floats_is_not_rounded_or_mistaken():
    class Scaled(Module):
        def __init__(self, factor):
            self.w, self.factor = Value(1), factor

        def __call__(self, x):
            return self.w * self.factor(x)

    rows = [1, 0.5] * 50
    assert Scaled(float).predict(rows) == rows
    assert Scaled(lambda x: 10 if isinstance(x, int) else x).predict(rows) == [10, 0.5] * 50
    fast = tx.jit(lambda x: [10 if isinstance(v, int) else v for v in x])
    assert [fast([0.5, 0.5]), fast([1, 0.5]), fast([0.5, 1])] == [[0.5, 0.5], [10, 0.5], [0.5, 10]]


def test_a_loss_that_uses_a_value_computed_beforehand_is_run_eagerly():
    def run(jit):
        model = network()()
        penalty = model.parameters()[0] ** 2
        return fit(model, XS, YS, loss=lambda p, y: mse(p, y) + penalty, epochs=3, jit=jit)

    history = run(True)
    assert (
        history.loss == within(run(False).loss, 1e-12) and "computed outside" in history.why_eager
    )


def test_state_that_only_an_eager_row_changes_is_still_seen():
    class Rare(Module):
        def __init__(self):
            self.w, self.factor = Value(1), 1.0

        def __call__(self, x):
            if len(x) == 2:
                self.factor += 1
            return self.w * self.factor * x[0]

    xs, ys = [[1.0]] * 49 + [[1.0, 2.0]], [0] * 50
    runs = [fit(Rare(), xs, ys, epochs=3, lr=0, jit=jit) for jit in (False, None)]
    assert runs[1].loss == within(runs[0].loss, 1e-12) and "factor" in runs[1].why_eager


@pytest.mark.parametrize("backend", ["python", "auto"])
@pytest.mark.parametrize("state", ["attribute", "weight"])
def test_the_rows_after_a_rare_one_see_what_it_changed(state, backend, monkeypatch):
    class Rare(Module):
        def __init__(self):
            self.w, self.factor = Value(1), 1.0

        def __call__(self, x):
            if x == 70 and state == "attribute":
                self.factor *= 2
            elif x == 70:
                self.w.data *= 2
            return self.w * self.factor * x

    monkeypatch.setattr("tinygrad_xor.compiler.backends.WORTH_LOADING", 0)
    xs = list(map(float, range(100)))
    expected = [x if x < 70 else 2 * x for x in xs]
    assert Rare().predict(xs, backend=backend) == expected
    history = fit(Rare(), xs, xs, loss=lambda p, y: p, epochs=1, lr=0, backend=backend)
    assert history.loss == within([sum(expected) / 100], 1e-12)


def test_a_column_of_ints_and_floats_takes_one_trace(traces):
    rng, model = random.Random(0), Own(2, [4, 1], seed=0)
    rows = [[rng.choice([0, 0.5]), rng.choice([1, 1.5])] for _ in range(100)]
    assert model.predict(rows) == [model(row).data for row in rows] and len(traces) == 1


def test_rows_with_whole_numbers_beyond_floats_are_run_eagerly():
    model = Table(lookup)
    rows = [[2**60 + 1, 2**60]] * 50
    history = fit(model, rows, rows, loss=lambda p, y: 0 * p + (y[0] - y[1]), epochs=1)
    assert history.loss == [1] and "whole number" in history.why_eager


@pytest.mark.parametrize("way", WAYS_TO_RUN, ids=str)
def test_a_frozen_row_of_an_embedding_counts_and_stays(way):
    table = set_weights(Embedding(4, 2), [1, 2, 3, 4, 5, 6, 7, 8])
    optimizer = SGD(table.parameters()[:6], 1)
    settings = {"loss": lambda p, y: p[0] * p[1], "reduction": "sum", "epochs": 2}
    history = fit(table, [0, 3, 2, 3], [0] * 4, optimizer=optimizer, **settings, **way)
    assert history.loss == [2 + 56 + 30 + 56, -1 + 56 - 1 + 56]
    assert weights(table) == [-2, 2, 3, 4, -2, 2, 7, 8]


def test_the_code_for_a_lookup_does_not_grow_with_the_table(monkeypatch):
    sizes, add = [], PythonMachine.add
    monkeypatch.setattr(
        PythonMachine, "add", lambda *args: sizes.append(args[1].size) or add(*args)
    )
    for count in 3, 3000:
        fit(
            Embedding(count, 2, seed=0),
            [0, 1, 2],
            np.eye(3, 2),
            epochs=2,
            jit=True,
            backend="python",
        )
    assert sizes[0] == sizes[-1] < 100


class Tangle(Module):
    """Tables that overlap, in any order, with weights that are also used outside them."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.pool = pool = [Value(rng.gauss(0, 0.5)) for _ in range(14)]
        tables = [
            [pool[i : i + 2] for i in range(2, 10, 2)],
            [rng.choices(pool, k=2) for _ in range(4)],
            [[rng.random(), rng.random()] for _ in range(4)],
            [[rng.choice(pool), 0.5] for _ in range(4)],
        ]
        self.first, self.second = rng.choices(tables, [3, 3, 1, 1], k=2)
        self.direct, self.branches = rng.choices(pool, k=3), rng.random() < 0.5

    def __call__(self, row):
        i, j, x = row
        (a, b), (c, d), (u, v, w) = lookup(self.first, i), lookup(self.second, j), self.direct
        y = tx.tanh(a * c + u * x) + b * d * v + lookup(self.pool, 3 * i + j) * w
        return y * u if self.branches and x > 0 else y


@pytest.mark.parametrize("seed", range(25))
def test_frozen_shared_and_looked_up_weights_train_as_they_do_eagerly(seed):
    rng, runs = random.Random(seed), []
    count, batch_size = rng.choice([2, 9, 40]), rng.choice([None, 1, 5])
    xs = [[rng.randrange(4), rng.randrange(4), rng.gauss(0, 1)] for _ in range(count)]
    ys, trained = [rng.gauss(0, 1) for _ in xs], rng.sample(range(14), rng.randint(1, 14))
    for way in WAYS_TO_RUN:
        model = Tangle(seed)
        optimizer = SGD([model.pool[i] for i in trained], 0.02, momentum=0.5)
        settings = {"optimizer": optimizer, "batch_size": batch_size, "epochs": 3, "seed": 0}
        history = fit(model, xs, ys, **settings, **way)
        assert history.backend == way.get("backend", "eager")
        runs.append(
            history.loss + weights(model) + model.predict(xs, backend=way.get("backend", "auto"))
        )
    assert runs[1] == within(runs[0], 1e-10) and runs[2] == within(runs[0], 1e-10)


@pytest.mark.parametrize("way", WAYS_TO_RUN, ids=str)
@pytest.mark.parametrize("token", [-1, 4, 2**40, -(2**52)])
def test_a_token_outside_the_table_is_an_error_that_changes_nothing(token, way):
    table = Embedding(4, 2, seed=0)
    with pytest.raises(IndexError, match=f"row 151: .* from 0 to 3, got {token}"):
        fit(table, [1] * 151 + [token] + [2] * 150, [[0, 0]] * 302, epochs=1, **way)
    assert weights(table) == weights(Embedding(4, 2, seed=0))
