"""The activations that a neuron can be given by name."""

from collections.abc import Callable

from .. import ops
from ..engine import Value
from ..lists import softmax
from ..plumbing.settings import read_choice

Activation = Callable[[Value], Value]


def linear(x: Value) -> Value:
    """The activation that does nothing."""
    return x


RECTIFIERS = (ops.relu, ops.leaky_relu, ops.softplus, ops.gelu)
_OTHERS = (linear, ops.tanh, ops.sigmoid, ops.atan, ops.sin, ops.cos, ops.exp)
ACTIVATIONS: dict[str, Activation] = {f.__name__: f for f in _OTHERS + RECTIFIERS}


def read_activation(activation: str | Activation) -> Activation:
    """Return the function of this name, or the function that was given."""
    if activation in ("softmax", softmax):
        raise ValueError(
            "'softmax' is no activation of one neuron: leave the output linear, train with "
            'loss="cross_entropy", and call softmax() on the result for probabilities'
        )
    if callable(activation):
        return activation
    return read_choice(activation, "activation", ACTIVATIONS)
