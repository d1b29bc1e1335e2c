import io
import math
import re
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from support import XS, YS, grads, relatively, weights, within

from tinygrad_xor import MLP, SGD, Module, Neuron, Value, fit, grad, mse
from tinygrad_xor.nn import training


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
    monkeypatch.setattr(training, "SECONDS_BEFORE_BAR", 0 if is_long else 1000)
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
    assert lines[0].split() == list(frame.columns)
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
