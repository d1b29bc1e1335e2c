"""The hand-derived formulas of the 2-2-1 network that tutorials 2 and 3 share."""

import math

from support import set_weights

from tinygrad_xor import MLP

# The tutorials' names, in the order of MLP.parameters().
NAMES = ["w1", "w3", "b1", "w2", "w4", "b2", "w5", "w6", "b3"]


def s(z):
    return 1 / (1 + math.exp(-z))


def by_hand(values, x1, x2, y):
    """Return the output, the error and the gradient."""
    w1, w3, b1, w2, w4, b2, w5, w6, b3 = values
    h1 = s(w1 * x1 + w3 * x2 + b1)
    h2 = s(w2 * x1 + w4 * x2 + b2)
    o = s(w5 * h1 + w6 * h2 + b3)
    d3 = (o - y) * o * (1 - o)
    d1 = d3 * w5 * h1 * (1 - h1)
    d2 = d3 * w6 * h2 * (1 - h2)
    return o, (y - o) ** 2 / 2, [d1 * x1, d1 * x2, d1, d2 * x1, d2 * x2, d2, d3 * h1, d3 * h2, d3]


def in_order(named):
    return [named[name] for name in NAMES]


def network(values):
    return set_weights(MLP(2, [2, 1], activation="sigmoid", output="sigmoid"), values)


def as_recorded(row):
    """Put one of the tutorials' rows in the order of a History's."""
    return [row["epoch"], row["output"], row["error"], *in_order(row)]
