import io
import math
import re
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from support import WAYS_TO_RUN, XS, YS, grads, relatively, weights, within

from tinygrad_xor import (
    MLP,
    SGD,
    Adam,
    Module,
    Neuron,
    Value,
    cross_entropy,
    fit,
    grad,
    log,
    mse,
    softmax,
)
from tinygrad_xor.train import progress as bars


def network(outputs=1, **settings):
    return MLP(2, [4, outputs], seed=0, **settings)


@pytest.mark.parametrize("seed", range(36))
def test_the_defaults_solve_xor(seed):
    model = MLP(2, [4, 1], seed=seed)
    fit(model, XS, YS)
    assert model.predict(XS) == within(YS, 0.1)


def test_the_defaults_fit_two_moons():
    xs, ys = make_moons(100, noise=0.1, random_state=0)
    model = MLP(2, [8, 1], seed=0)
    fit(model, xs, ys)
    assert np.mean(np.round(model.predict(xs)) == ys) >= 0.98


def test_the_defaults_fit_a_sine():
    xs = np.linspace(-math.pi, math.pi, 40)
    model = MLP(1, [8, 1], seed=0)
    fit(model, xs, np.sin(xs))
    assert model.predict(xs) == within(np.sin(xs), 0.1)


def test_fit_does_what_a_hand_written_loop_does():
    by_hand, losses = network(), []
    for _ in range(20):
        loss = sum((by_hand(x) - y) ** 2 for x, y in zip(XS, YS)) / 4
        by_hand.zero_grad()
        loss.backward()
        for p in by_hand.parameters():
            p.data -= 0.1 * p.grad
        losses.append(loss.data)
    model = network()
    model([5, 5]).backward()  # stale gradients must not count
    history = fit(model, XS, YS, optimizer=SGD(model.parameters(), 0.1), epochs=20)
    assert (weights(model), history.loss) == (relatively(weights(by_hand)), relatively(losses))


@pytest.mark.parametrize(("reduction", "total"), [("mean", 11), ("sum", 55)])
def test_an_epochs_loss_is_gathered_over_uneven_batches(reduction, total):
    model = Neuron(1, activation="linear")
    settings = {"optimizer": SGD(model.parameters(), 0), "batch_size": 2, "reduction": reduction}
    assert fit(model, [0] * 5, [1, 2, 3, 4, 5], epochs=1, **settings).loss == [relatively(total)]


def test_batches_are_shuffled_by_the_seed_and_cover_every_row():
    def order(seed):
        seen = []

        def spy(prediction, target):
            seen.append(target)
            return mse(prediction, target)

        fit(Neuron(1), range(7), range(7), loss=spy, batch_size=3, epochs=2, seed=seed)
        return seen

    assert order(1) == order(1) != order(2)
    assert sorted(order(1)[:7]) == sorted(order(1)[7:]) == list(range(7))


def test_target_loss_stops_at_the_first_epoch_that_reaches_it():
    losses = fit(network(), XS, YS, target_loss=0.01).loss
    assert losses[-1] <= 0.01 < min(losses[:-1])


@pytest.mark.parametrize("batch_size", [None, 7])
@pytest.mark.parametrize(
    ("loss", "outputs", "settings", "target"),
    [
        ("mse", 2, {"activation": "relu"}, lambda i: [i % 2, 1]),
        ("half_squared_error", 1, {"activation": "gelu"}, lambda i: i / 9),
        ("bce", 1, {"output": "sigmoid"}, lambda i: i % 2),
        ("bce_with_logits", 1, {"activation": "softplus"}, lambda i: i % 2),
        ("cross_entropy", 3, {}, lambda i: i % 3),
        ("hinge", 1, {"activation": "leaky_relu"}, lambda i: i % 2 * 2 - 1),
    ],
)
@pytest.mark.filterwarnings("ignore:the model ends no better")
def test_compiled_and_eager_runs_agree(loss, outputs, settings, target, batch_size):
    xs, ys = np.random.default_rng(0).normal(size=(40, 2)), list(map(target, range(40)))
    runs = []
    for jit in False, True:
        model = network(outputs, **settings)
        history = fit(model, xs, ys, loss=loss, epochs=4, batch_size=batch_size, seed=0, jit=jit)
        runs.append(history.loss + weights(model))
    assert runs[0] == within(runs[1], 1e-9)


def test_a_users_loss_can_index_by_class_and_use_other_parameters():
    model, offset = network(2), Value(0)
    optimizer = SGD([*model.parameters(), offset], 0.5)
    fit(model, XS, np.array(YS), loss=lambda p, y: offset - p[y], optimizer=optimizer, epochs=2)
    assert offset.data == -1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ys": [0, 1, 1]}, "4 rows but ys has 3"),
        ({"xs": [], "ys": []}, "empty"),
        ({"xs": [[]] * 4}, "xs row 0"),
        (
            {"xs": [[0, 0], [0, 1], [1], [1, 1]]},
            "xs row 2 is a list of 1, but row 0 is a list of 2",
        ),
        ({"xs": [[0, 0, 0]] * 4}, "xs row 0: expected 2 inputs, got 3"),
        ({"xs": [*XS[:3], [1, math.nan]]}, "xs row 3.*nan"),
        ({"xs": [*XS[:3], [1, "1"]]}, "xs row 3.*'1'"),
        ({"xs": "abcd"}, "xs must be"),
        ({"xs": {"a": YS, "b": YS}}, "xs must be"),
        ({"ys": [0, 1, None, 0]}, "ys row 2"),
        ({"ys": [[0, 1]] * 4}, "ys row 0.*1 outputs, got 2"),
        ({"ys": [1, -1, 1, 0], "loss": "hinge"}, "ys row 3 is 0.*-1 and 1"),
        ({"ys": [0, 1, 1, 2], "loss": "bce_with_logits"}, "ys row 3.*0 to 1"),
        ({"ys": [0, 1, 2, 3], "loss": "cross_entropy", "model": network(3)}, "ys row 3.*0 to 2"),
        ({"loss": "l2"}, "loss 'l2'.*mse"),
        ({"loss": lambda p, y: [p]}, "single Value"),
        ({"loss": lambda p, y: (p.data - y) ** 2}, "single Value"),
        ({"optimizer": SGD(network().parameters(), 0.1)}, "none of this model's"),
        ({"optimizer": "adam"}, "optimizer must be"),
        ({"reduction": "avg"}, "reduction"),
        ({"epochs": 2.5}, "epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"target_loss": "low"}, "target_loss"),
        ({"lr": -1}, "lr must be"),
        ({"patience": 3}, "also pass validation"),
        ({"patience": 0, "validation": (XS, YS)}, "patience must be"),
        ({"validation": XS}, "validation must be a pair"),
        ({"validation": (XS, YS[:3])}, "validation xs has 4 rows"),
        ({"validation": ([[1]], [0])}, "validation xs row 0: expected 2 inputs"),
        ({"validation": (XS, [0, 0, 0, 5]), "loss": "bce_with_logits"}, "validation ys row 3"),
        ({"validation": 1}, "share of the rows between 0 and 1"),
        ({"validation": True}, "share of the rows"),
        ({"validation": 0.9}, "none of 4 rows"),
        ({"loss": lambda p, y: p * log(y), "ys": [1, 1, 1, -1], "validation": 0.5}, "ys row 3"),
        ({"on_epoch": "print"}, "on_epoch"),
        ({"scale": "yes"}, "scale must be"),
        ({"scale": True, "model": Neuron(2)}, "scaling needs an MLP"),
        ({"loss": "bce_with_logits", "model": network(output="sigmoid")}, 'linear.*loss="bce"'),
        ({"loss": "cross_entropy", "model": network(2, output="sigmoid")}, "leave the sigmoid out"),
        ({"loss": lambda p, y: cross_entropy(softmax(p), y), "model": network(2)}, "softmax out"),
        ({"loss": "hinge", "ys": [1] * 4, "model": network(output="sigmoid")}, "raw scores"),
        ({"loss": lambda p, y: p * log(y), "ys": [1, 1, 1, -1], "seed": 0}, "ys row 3 is -1: log"),
    ],
)
def test_bad_input_is_named_before_any_weight_moves(change, message):
    arguments = {"model": network(), "xs": XS, "ys": YS, "batch_size": 1} | change
    before = weights(arguments["model"])
    with pytest.raises(ValueError, match=message):
        fit(**arguments)
    assert weights(arguments["model"]) == before


def test_a_run_that_diverges_says_when_and_keeps_the_last_finite_weights():
    def run(epochs, jit):
        model = network()
        with pytest.raises(OverflowError, match="the loss grew"):
            fit(model, XS, YS, optimizer=SGD(model.parameters(), 1e3), epochs=epochs, jit=jit)
        return model

    messages = set()
    for jit in False, True:
        model = network()
        with pytest.raises(OverflowError, match="learning rate") as caught:
            fit(model, XS, YS, optimizer=SGD(model.parameters(), 1e3), jit=jit)
        epoch = int(re.search(r"epoch (\d+)", str(caught.value))[1])
        assert weights(model) == weights(run(epoch - 1, jit))
        messages.add(re.sub(r"(\.\d{6})\d+", r"\1", str(caught.value)))  # equal to rounding
    assert len(messages) == 1


@pytest.mark.parametrize("jit", [False, True])
def test_ctrl_c_leaves_the_weights_of_the_last_whole_step(jit):
    class Interrupted(SGD):
        steps = 0

        def step(self):
            if self.steps == 3:
                raise KeyboardInterrupt
            self.steps += 1
            super().step()

    model, expected = network(), network()
    with pytest.raises(KeyboardInterrupt):
        fit(model, XS, YS, optimizer=Interrupted(model.parameters(), 0.1), jit=jit)
    fit(expected, XS, YS, optimizer=SGD(expected.parameters(), 0.1), epochs=3, jit=jit)
    assert weights(model) == weights(expected)


@pytest.mark.parametrize(
    ("progress", "is_terminal", "is_long", "shown"),
    [
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
        (True, False, False, True),
        (False, True, True, False),
    ],
)
def test_when_the_bar_appears(progress, is_terminal, is_long, shown, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(bars, "SECONDS_BEFORE_BAR", 0 if is_long else 1000)
    fit(network(), XS, YS, epochs=5, progress=progress)
    assert ("5/5" in screen.getvalue()) == shown


def test_a_recorded_history_prints_as_a_table_and_goes_into_pandas():
    model = network()
    before = model.predict(XS)
    history = fit(model, XS, YS, epochs=30, record=True)
    frame = pd.DataFrame(history)
    assert list(frame.columns[:7]) == [
        "epoch",
        *[f"output[{i}]" for i in range(4)],
        "error",
        "L0.N0.w0",
    ]
    assert frame.iloc[0, :6].tolist() == [1, *before, history.loss[0]]
    assert frame.iloc[-1, 6:].tolist() == weights(model)
    lines = str(history).splitlines()
    assert lines[0].split()[:3] == ["epoch", "error", "output[0]"]
    assert max(map(len, lines)) <= 120 and "12 more columns" in lines[-1]
    assert [line.split()[0] for line in lines[10:13]] == ["10", "...", "21"]
    assert list(pd.DataFrame(fit(model, XS, YS, epochs=2)).columns) == ["epoch", "error"]


def test_weights_whose_names_clash_each_get_a_column():
    class Line(Module):
        def __init__(self):
            self.error, self.epoch = Value(2, label="w"), Value(1, label="w")

        def __call__(self, x):
            return self.error * x + self.epoch

    [row] = fit(Line(), [1], [3], epochs=1, record=True)
    assert row == {"epoch": 1, "output": 3, "error": 0, "model.error": 2, "model.epoch": 1}


class WithItsSlope(MLP):
    def __call__(self, x):
        return super().__call__(x) + grad(super().__call__)(x)[0]


class ChangesItsRow(MLP):
    def __call__(self, x):
        x[0] /= 2
        return super().__call__(x)


@pytest.mark.parametrize("kind", [WithItsSlope, ChangesItsRow])
def test_an_unusual_model_trains_alike_eagerly_and_compiled(kind):
    runs = [fit(kind(2, [3, 1], seed=0), XS, YS, epochs=5, jit=jit).loss for jit in (False, True)]
    assert runs[0] == relatively(runs[1], 1e-9)


def test_a_weight_that_was_computed_is_refused_and_not_silently_frozen():
    model = Neuron(2)
    model.w[1] = Value(1) * 0.1
    with pytest.raises(ValueError, match=r"w\[1\] was computed"):
        fit(model, XS, YS)


def test_fit_leaves_no_gradient_for_the_next_backward_to_add_to():
    fit(model := network(), XS, YS, epochs=2)
    assert not any(grads(model))


def test_a_run_that_ends_just_short_of_overflow_raises_too():
    model = network()
    with pytest.raises(OverflowError, match=r"epoch 10.*learning rate"):
        fit(model, XS, YS, optimizer=SGD(model.parameters(), 100), epochs=10)


def test_the_learning_rate_is_not_blamed_before_any_step():
    with pytest.raises(ValueError, match="bce_with_logits") as caught:
        fit(network(), [[9, 9], [-9, -9]], [0, 1], loss="bce")
    assert "learning rate" not in str(caught.value)


def test_recorded_weights_bring_back_the_model_of_any_epoch():
    history = fit(model := network(), XS, YS, epochs=5, record=True)
    fit(shorter := network(), XS, YS, epochs=3)
    model.load_state_dict(history.weights[2])
    assert len(history.weights) == 5 and weights(model) == relatively(weights(shorter))


@pytest.mark.parametrize("jit", [False, True])
def test_a_short_last_batch_is_averaged_over_its_own_rows(jit):
    model = Neuron(1, activation="linear", init="zeros")
    optimizer = SGD(model.parameters(), 0.25)
    fit(model, [0] * 3, [1] * 3, optimizer=optimizer, batch_size=2, epochs=1, jit=jit)
    assert model.b.data == 0.75  # each of the two steps goes half of the way to 1


def test_lr_is_the_rate_of_the_default_optimizer():
    model = network()
    expected = fit(model, XS, YS, optimizer=Adam(model.parameters(), 0.3), epochs=5).loss
    assert fit(network(), XS, YS, lr=0.3, epochs=5).loss == expected
    with pytest.raises(ValueError, match="lr is for the default"):
        fit(model, XS, YS, optimizer=Adam(model.parameters()), lr=0.3)


def test_a_hook_sees_each_epochs_weights_and_leaves_the_run_as_it_was():
    model, seen = network(), []
    history = fit(model, XS, YS, epochs=30, on_epoch=lambda h: seen.append(model.state_dict()) or 1)
    plain = fit(network(), XS, YS, epochs=30, record=True)
    assert (history.loss, seen) == (plain.loss, plain.weights)


@pytest.mark.parametrize("true", [True, np.True_])
def test_a_hook_can_change_the_rate_and_stop_the_run(true):
    def hook(history):
        history.optimizer.lr = 0.05 if len(history) < 3 else 0
        return len(history) == 6 and true

    losses = fit(network(), XS, YS, on_epoch=hook).loss
    assert len(losses) == 6 and losses[2] != losses[3] == losses[4] == losses[5]


def test_a_hooks_own_error_is_not_reworded():
    with pytest.raises(ZeroDivisionError, match=r"^division by zero$"):
        fit(network(), XS, YS, on_epoch=lambda history: 1 / 0)


@pytest.mark.parametrize(("reduction", "rows"), [("mean", 2), ("sum", 1)])
def test_the_validation_loss_is_that_of_the_weights_after_each_epoch(reduction, rows):
    model, expected, held_out = network(), [], ([[0.1, 0.9], [0.8, 0.8]], [1, 0])

    def hook(history):
        expected.append(sum(map(mse, model.predict(held_out[0]), held_out[1])) / rows)

    history = fit(model, XS, YS, epochs=25, validation=held_out, on_epoch=hook, reduction=reduction)
    assert history.validation_loss == relatively(expected)
    assert history[3]["validation_error"] == history.validation_loss[3]


@pytest.mark.parametrize("epochs", [500, 12])
def test_patience_ends_on_the_best_weights(epochs):
    model = Neuron(1, activation="linear", init="zeros")  # passes the held-out 0.5 on its way to 2
    settings = {"validation": ([0], [0.5]), "patience": 4, "record": True, "epochs": epochs}
    history = fit(model, [0], [2], **settings)
    assert np.argmin(history.validation_loss) == 9 and len(history) == min(epochs, 10 + 4)
    assert model.state_dict() == history.weights[9]


def test_a_validation_row_that_becomes_surely_wrong_counts_as_infinite():
    model = Neuron(1, activation="sigmoid", init="zeros")
    history = fit(model, [1], [1], loss="bce", lr=20, epochs=1, validation=([1], [0]))
    assert history.validation_loss == [math.inf]


def test_a_short_run_whose_loss_grows_a_millionfold_has_diverged():
    model = MLP(1, [1], seed=0)
    with pytest.raises(OverflowError, match=r"the loss grew from .* to \S+e\+0[678] "):
        fit(model, [1, 2, 3], [2, 4, 6], optimizer=SGD(model.parameters(), 0.5), epochs=6)


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_share_of_the_rows_is_held_out_by_the_seed(kind):
    def split(seed):
        model, seen = Neuron(1), {True: set(), False: set()}

        def spy(prediction, target):
            seen[model.training].add(target)
            return mse(prediction, target)

        fit(model, kind(range(10)), kind(range(10)), loss=spy, validation=0.2, seed=seed, epochs=2)
        return seen[True], seen[False]

    trained, held_out = split(0)
    assert len(held_out) == 2 and trained == set(range(10)) - held_out
    assert split(0) == (trained, held_out) != split(1)
    assert split(None) == split(None) == split(None)  # so a run can resume


class Halved(Module):
    """Acts otherwise while it learns, as dropout does."""

    def __call__(self, x):
        return x / 2 if self.training else x


class WithHalving(Module):
    def __init__(self):
        self.w, self.parts = Value(2), [Halved()]

    def __call__(self, x):
        return self.parts[0](self.w * x)


@pytest.mark.parametrize("way", WAYS_TO_RUN)
@pytest.mark.parametrize("before", [True, False])
def test_only_the_steps_run_in_training_mode_and_the_mode_is_put_back(before, way):
    model = WithHalving().train(before)
    settings = {"validation": ([1], [0]), "record": True, "on_epoch": lambda h: model.eval()}
    history = fit(model, [1], [0], lr=0, epochs=3, **settings, **way)
    assert (history.loss, history.validation_loss) == ([1] * 3, [4] * 3)
    assert history[2]["output"] == 2 and model.predict([1]) == [2]
    assert (model.training, model.parts[0].training) == (before, before)


@pytest.mark.parametrize(("lr", "epochs"), [(0.7, 500), (0.5, 6)])
def test_an_error_carries_the_history(lr, epochs):
    model = MLP(1, [1], seed=0)
    with pytest.raises(OverflowError) as caught:
        fit(model, [1, 2, 3], [2, 4, 6], optimizer=SGD(model.parameters(), lr), epochs=epochs)
    losses = caught.value.history.loss
    assert len(losses) >= 6 and losses == sorted(losses)


@pytest.mark.parametrize("kind", [KeyboardInterrupt, RuntimeError])
def test_patience_ends_on_the_best_weights_however_the_run_stops(kind):
    def interrupt(history):
        if len(history) == 15:
            raise kind

    model = Neuron(1, activation="linear", init="zeros")
    with pytest.raises(kind) as caught:
        fit(model, [0], [2], validation=([0], [0.5]), patience=50, record=True, on_epoch=interrupt)
    history = caught.value.history
    assert len(history) == 15 and model.state_dict() == history.weights[9]


@pytest.mark.parametrize(
    "hook",
    [
        lambda history: history.optimizer.params.pop(),
        lambda history: setattr(history, "optimizer", SGD(history.optimizer.params)),
    ],
)
def test_a_hook_that_swaps_the_optimizer_or_its_params_is_refused(hook):
    with pytest.raises(ValueError, match="call fit again"):
        fit(network(), XS, YS, on_epoch=hook)
