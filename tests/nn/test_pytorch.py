"""Against real PyTorch. CI installs it; elsewhere these tests skip without it."""

import os

import numpy as np
import pytest
from support import weights, within

from tinygrad_xor import MLP, SGD, Adam, Embedding, Layer, fit

if os.environ.get("CI") and not os.environ.get("WITHOUT_TORCH"):
    import torch
else:
    torch = pytest.importorskip("torch")

XS = np.random.default_rng(0).normal(size=(10, 3))


def twins(outputs):
    torch.manual_seed(0)
    layers = torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, outputs)
    theirs, ours = torch.nn.Sequential(*layers).double(), MLP(3, [4, outputs])
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def test_a_deep_sequential_and_a_linear_layer_load():
    parts = [part for _ in range(7) for part in (torch.nn.Linear(3, 3), torch.nn.Tanh())]
    for ours, theirs in (
        (MLP(3, [3] * 7, output="tanh"), torch.nn.Sequential(*parts)),
        (Layer(3, 2, activation="linear"), torch.nn.Linear(3, 2)),
    ):
        ours.load_state_dict(theirs.state_dict())
        expected = theirs.double()(torch.tensor(XS)).detach().numpy()
        assert np.array(ours.predict(torch.tensor(XS))) == within(expected, 1e-12)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize(
    ("optimizer", "settings"),
    [
        (SGD, {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.01}),
        (SGD, {}),
        (Adam, {}),
        (Adam, {"lr": 0.02, "betas": (0.8, 0.9), "eps": 1e-5, "weight_decay": 0.1}),
    ],
)
@pytest.mark.parametrize(
    ("loss", "their_loss", "ys"),
    [
        ("mse", "mse_loss", XS[:, :2] ** 2),
        ("bce_with_logits", "binary_cross_entropy_with_logits", (XS[:, :2] > 0) * 1.0),
        ("cross_entropy", "cross_entropy", np.arange(10) % 2),
    ],
)
@pytest.mark.filterwarnings("ignore:the model ends no better")
def test_forty_steps_match(optimizer, settings, loss, their_loss, ys, jit):
    ours, theirs = twins(2)
    their_optimizer = getattr(torch.optim, optimizer.__name__)(theirs.parameters(), **settings)
    for _ in range(40):
        their_optimizer.zero_grad()
        getattr(torch.nn.functional, their_loss)(
            theirs(torch.tensor(XS)), torch.tensor(ys)
        ).backward()
        their_optimizer.step()
    fit(
        ours,
        XS,
        ys,
        loss=loss,
        optimizer=optimizer(ours.parameters(), **settings),
        epochs=40,
        jit=jit,
    )
    expected = MLP(3, [4, 2])
    expected.load_state_dict(theirs.state_dict())
    assert weights(ours) == within(weights(expected), 1e-9)


def test_an_embedding_and_a_layer_without_biases_load():
    table, ours = torch.nn.Embedding(5, 3), Embedding(5, 3)
    ours.load_state_dict(table.state_dict())
    assert ours.predict(torch.tensor([4, 0])) == table(torch.tensor([4, 0])).tolist()
    linear, layer = torch.nn.Linear(3, 2, bias=False), Layer(3, 2, bias=False)
    layer.load_state_dict(linear.state_dict())
    assert layer.state_dict() == {"weight": linear.weight.tolist()}
