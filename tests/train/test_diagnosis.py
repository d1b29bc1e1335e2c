"""Training that has gone wrong says so."""

import warnings
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from support import WAYS_TO_RUN, XS, YS, set_weights, within

from tinygrad_xor import MLP, SGD, Adam, Module, Value, cross_entropy, exp, fit


class Box:
    def __init__(self, w):
        self.w = w


class Slotted:
    __slots__ = ("w",)
    __init__ = Box.__init__


class Line(Module):
    """Keeps its slope in whatever holder it is given, and needs it only for x over 0."""

    def __init__(self, holder, read=lambda holder: holder.w):
        self.offset, self.holder, self.read = Value(0), holder, read

    def __call__(self, x):
        return self.offset + (self.read(self.holder) * x if x > 0 else 0)


class Shared(Line):
    w = Value(0)

    def __init__(self):
        super().__init__(self)


class Lazy(Module):
    def __init__(self):
        self.offset, self.table = Value(0), defaultdict(lambda: Value(0))

    def __call__(self, x):
        return self.offset + self.table[x]


@pytest.mark.parametrize("is_default", [True, False])
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Line(Box(Value(0))), "holder.w"),
        (Line(Slotted(Value(0))), "holder.w"),
        (Line([Box(Box(Value(0)))], lambda boxes: boxes[0].w.w), r"holder\[0\].w.w"),
        (Line({Value(0)}, min), "holder"),
        (Shared(), "w"),
    ],
)
def test_a_weight_that_parameters_cannot_find_is_refused_by_name(model, name, is_default):
    optimizer = None if is_default else SGD(model.parameters(), 0.1)
    with pytest.raises(ValueError, match=f"the model's {name} would be neither trained nor saved"):
        fit(model, [0, 1, 2], [1, 3, 5], optimizer=optimizer)
    assert model.offset.data == 0


def test_a_hidden_weight_is_fine_if_it_is_unused_or_the_optimizer_has_it():
    model = Line(SimpleNamespace(w=Value(0)))
    model.notes = Box(Value(7))
    fit(model, [0, 1, 2], [1, 3, 5], epochs=2)
    model = Line(Box(w := Value(0)))
    fit(model, [0, 1, 2], [1, 3, 5], optimizer=Adam([model.offset, w], 0.1))
    assert w.data == within(2, 1e-6)


def test_weights_made_as_rows_call_for_them_are_trained_or_refused():
    fit(model := Lazy(), [0, 1, 2], [3, -1, 2])
    assert model.predict([0, 1, 2]) == within([3, -1, 2], 1e-6)
    with pytest.raises(ValueError, match=r"table\[0\] was made on the first call"):
        fit(model := Lazy(), [0, 1], [3, -1], optimizer=SGD(model.parameters(), 0.1))


@pytest.mark.parametrize("way", WAYS_TO_RUN[:2])
def test_weights_for_new_tokens_are_trained_in_a_later_fit_wherever_they_first_come(way):
    first = fit(model := Lazy(), [0, 1], [3, -1], epochs=5)
    before = model.state_dict()
    with pytest.raises(ValueError, match=r"table\[7\] was made on the first call"):
        fit(model, [0, 7], [3, 4], optimizer=first.optimizer, **way)
    assert model.state_dict() == before | {"table.7": 0}
    epochs = []
    history = fit(
        model, [0, 1, 2, 5], [3, -1, 2, 0], on_epoch=lambda h: epochs.append(len(h)), **way
    )
    assert model.predict([0, 1, 2, 5]) == within([3, -1, 2, 0], 1e-6)
    assert epochs == list(range(1, 501)) and history.optimizer.state_dict()["steps"] == 500


def test_a_weight_outside_the_model_is_pointed_out():
    slope = Value(1, label="slope")
    with pytest.warns(UserWarning, match="slope.*not trained"):
        fit(Line(None, lambda holder: slope), [1, 2], [3, 5], epochs=1)


@pytest.mark.parametrize("lr", [0.182, 0.1808])
def test_a_loss_that_runs_away_raises_however_slowly(lr):
    model = MLP(1, [1], seed=0)
    with pytest.raises(OverflowError, match=r"the loss grew.*learning rate"):
        fit(model, [1, 2, 3], [2, 4, 6], optimizer=SGD(model.parameters(), lr))


def test_a_bump_after_a_perfect_fit_is_no_divergence():
    model, xs, ys = MLP(1, [1], seed=0), [1, 2, 3], [1e6, 2e6, 3e6]
    fit(model, xs, ys)
    losses = fit(model, xs, np.add(ys, 1), epochs=2).loss
    assert losses[1] > 1e6 * losses[0]


def test_a_model_that_ends_constant_says_so_with_the_cure():
    xs = np.linspace(1000, 2000, 20)
    with pytest.warns(UserWarning, match="one constant.*scale=True") as caught:
        fit(MLP(1, [3, 1], seed=0), xs, xs / 1000, scale=False, epochs=20)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="one constant.*init"):
        fit(MLP(2, [3, 1], init="zeros"), XS, YS, epochs=20)


@pytest.mark.parametrize(("xs", "ys"), [(XS, YS), (XS, [1] * 4), ([[1, 1]] * 4, YS)])
def test_no_warning_comes_if_it_learns_or_a_constant_is_right(xs, ys):
    with warnings.catch_warnings(action="error"):
        fit(MLP(2, [4, 1], seed=0), xs, ys)


@pytest.mark.parametrize("price", [3e3, 3e7])
def test_a_model_of_ones_own_that_raw_data_defeat_says_so_with_the_cure(price):
    areas = np.linspace(30, 150, 10)
    with pytest.warns(UserWarning, match="one constant.*standardise") as caught:
        fit(Line(SimpleNamespace(w=Value(0))), areas, price * areas)
    assert caught[0].filename == __file__


def test_raw_targets_that_could_not_be_scaled_are_named_as_the_cause():
    xs = np.linspace(0, 100, 10)
    ys = [[1, 30 * x + 250] for x in xs]
    with pytest.warns(UserWarning, match="still falling.*standardise"):
        fit(MLP(1, [3, 1], seed=0), xs, ys, loss=lambda p, t: t[0] * (p - t[1]) ** 2)


def test_a_rate_that_is_too_low_is_pointed_out_unless_the_epochs_were_chosen():
    xs = np.linspace(-1, 1, 10)
    with pytest.warns(UserWarning, match="still falling.*Raise lr"):
        fit(MLP(1, [3, 1], seed=0), xs, xs**2, lr=1e-4)
    with pytest.warns(UserWarning, match="still falling.*Raise lr"):
        fit(MLP(1, [1], init="zeros"), xs, xs, lr=1e-3)
    with warnings.catch_warnings(action="error"):
        fit(MLP(1, [1], init="zeros"), xs, xs, lr=1e-3, epochs=500)


def test_a_softmax_written_by_hand_before_cross_entropy_is_refused():
    class Shares(MLP):
        def __call__(self, x):
            sizes = exp(super().__call__(x))
            return [size / sum(sizes) for size in sizes]

    with pytest.raises(ValueError, match="leave the softmax out"):
        fit(Shares(2, [2]), XS, YS, loss="cross_entropy")


PATIENTS, PROGRESS = (part[::5] for part in load_diabetes(return_X_y=True, scaled=False))


@pytest.mark.parametrize("settings", [{"epochs": 30}, {"validation": 0.2, "patience": 3}])
@pytest.mark.parametrize("ys", [PROGRESS / 1000, np.log(PROGRESS)])
def test_a_model_that_is_fitted_again_in_other_units_says_to_start_anew(ys, settings):
    fit(model := MLP(10, [4, 1], seed=0), PATIENTS, PROGRESS, epochs=30)
    with pytest.warns(UserWarning, match="targets' mean.*other units.*new model") as caught:
        fit(model, PATIENTS, ys, **settings)
    assert np.mean((model.predict(PATIENTS) - ys) ** 2) > ys.var()
    assert caught[0].filename == __file__


def test_a_likelihood_that_raw_targets_defeat_says_so():
    def gaussian(output, y):
        mean, log_spread = output
        return log_spread + ((y - mean) / exp(log_spread)) ** 2 / 2

    with pytest.warns(UserWarning, match="one constant.*standardise") as caught:
        fit(MLP(10, [4, 2], seed=0), PATIENTS, PROGRESS, loss=gaussian, epochs=200)
    assert "scale=True" not in str(caught[0].message)  # it would not scale these targets


@pytest.mark.parametrize("loss", ["cross_entropy", lambda p, y: cross_entropy(p, y) - 5])
def test_a_classifier_that_ignores_its_inputs_says_so_whatever_the_sign_of_its_loss(loss):
    with pytest.warns(UserWarning, match="one constant"):
        fit(MLP(2, [3, 2], init="zeros"), XS, YS, loss=loss, epochs=20)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize(("slope", "warnings_due"), [(0.1, 0), (0.55, 0), (-0.1, 1), (0.65, 1)])
def test_the_warning_comes_just_if_the_model_is_worse_than_the_mean(slope, warnings_due, reduction):
    xs, ys = [-1, -1, 1, 1] * 25, [-1.3, 0.7, -0.7, 1.3] * 25  # a slope from 0 to 0.6 helps
    model = set_weights(MLP(1, [1]), [slope, 0])
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit(model, xs, ys, lr=0, epochs=20, reduction=reduction)
    assert len(caught) == warnings_due


@pytest.mark.filterwarnings("error")
def test_a_run_of_a_few_steps_is_not_judged():
    fit(MLP(2, [3, 1], init="zeros"), XS, YS, epochs=5)


def test_a_run_with_jit_off_is_also_judged_without_tracing(monkeypatch):
    traced = []
    monkeypatch.setattr("tinygrad_xor.compiler.rows.Table", lambda *args: traced.append(args))
    xs = [[i % 7 / 7] for i in range(300)]
    ys = [i % 2 for i in range(300)]
    with pytest.warns(match="no better than one that predicts one constant"):
        fit(MLP(1, [1], seed=0), xs, ys, epochs=20, lr=1e-6, jit=False)
    assert not traced


def huber_with_a_tilde(size):
    def loss(p, y):
        error = size(p - y)
        return np.where(~(error > 1), error**2 / 2, error - 0.5)

    return loss


class Gated(Module):
    def __init__(self, gate):
        self.w, self.gate = Value(1), gate

    def __call__(self, x):
        return self.w * np.where(~self.gate(x[0]), 0, x[0])


LINE, OUTLIER = np.arange(5.0)[:, None], np.array([0.0, 1, 2, 3, 40])


@pytest.mark.parametrize(
    ("make", "ys", "loss"),
    [
        (lambda: MLP(1, [1], seed=0), OUTLIER, huber_with_a_tilde(abs)),
        (lambda: MLP(1, [1], seed=0), OUTLIER > 2, lambda p, y: y * exp(-p) + ~y * exp(p)),
        (lambda: Gated(lambda x: x > 1), OUTLIER, "mse"),
    ],
    ids=["a comparison of a Value", "a bool target", "a comparison of an input"],
)
@pytest.mark.filterwarnings("ignore:Bitwise inversion")  # Python 3.12 frowns on ~True too
def test_a_tilde_on_pythons_bools_is_refused_with_the_cure(make, ys, loss):
    model = make()
    before = model.state_dict()
    with pytest.raises(TypeError, match=r"~True is -2.*test_diagnosis.py.*Write `a <= b`"):
        fit(model, LINE, ys, loss=loss)
    assert model.state_dict() == before


@pytest.mark.parametrize("size", [np.abs, lambda e: abs(e) * np.float64(1)])
def test_a_tilde_on_numpys_truths_trains_on_the_loss_that_was_meant(size):
    def plainly(p, y):
        return (p - y) ** 2 / 2 if abs(p - y) <= 1 else abs(p - y) - 0.5

    found, expected = (
        fit(MLP(1, [1], seed=0), LINE, OUTLIER, loss=loss, epochs=50).loss
        for loss in (huber_with_a_tilde(size), plainly)
    )
    assert found == within(expected, 1e-9)


@pytest.mark.parametrize(
    "gate",
    [
        lambda x: np.abs(x) > 1,
        lambda x: x > np.float64(1),
        lambda x: np.float64(1) < x,
        lambda x: x * np.float64(2) > 2,
        lambda x: np.sqrt(x) > 1,
        lambda x: np.sum(x) > 1,
        lambda x: np.array([x])[0] > 1,
        lambda x: np.mean([x, x]) > 1,
        lambda x: LINE[int(x), 0] > 1 + 0 * x,
    ],
)
def test_an_input_that_numpy_has_had_may_be_masked_with_a_tilde(gate):
    assert Gated(gate).predict(np.tile(LINE, (20, 1))) == [0, 0, 2, 3, 4] * 20
