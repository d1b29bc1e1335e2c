"""Small things that many test modules use."""

import json
import unicodedata
from pathlib import Path

import pytest
from hypothesis import strategies as st

from tinygrad_xor import MLP

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
# Made by running each tutorial's own program: see docs/worked-examples.md.
TUTORIALS = json.loads((DATA / "tutorial_results.json").read_text())

XS = [[0, 0], [0, 1], [1, 0], [1, 1]]
YS = [0, 1, 1, 0]
WAYS_TO_RUN = [{"jit": False}, {"jit": True, "backend": "python"}, {"backend": "numba"}]


def relatively(expected, tolerance=1e-12):
    """Compare with no absolute slack, so that 0 does not pass for a tiny number."""
    return pytest.approx(expected, rel=tolerance, abs=0)


def within(expected, tolerance):
    return pytest.approx(expected, rel=0, abs=tolerance)


def numbers(count, limit=3):
    return st.lists(st.floats(-limit, limit), min_size=count, max_size=count)


def weights(model):
    return [p.data for p in model.parameters()]


def grads(model):
    return [p.grad for p in model.parameters()]


def network_loss():
    """Return the network of micrograd's lecture, and its loss on four rows."""
    model = MLP(3, [4, 4, 1], seed=0)
    xs, ys = [[2, 3, -1], [3, -1, 0.5], [0.5, 1, 1], [1, 1, -1]], [1, -1, -1, 1]
    return model, sum((model(x) - y) ** 2 for x, y in zip(xs, ys))


def set_weights(model, values):
    for parameter, value in zip(model.parameters(), values, strict=True):
        parameter.data = value
    return model


LABELS = [
    *[
        "x<0",
        "w_{1}",
        "a->b",
        "|x|",
        "\\nabla",
        "\\N",
        "&amp;",
        "<lambda>",
        "L0:w1",
        "año",
        "end\\",
    ],
    *[
        '"quoted\\"',
        "\nsecond line",
        " ",
        "a  b",
        "\0",
        "$x^$",
        "${svg}",
        "</script><b id=injected>",
    ],
]


def as_shown(label):
    """A label appears as typed, but for characters that no font or file can show."""
    hidden = ("Cc", "Cs", "Zl", "Zp")
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in hidden or c in "\ufffe\uffff" else c
        for c in label
    )
