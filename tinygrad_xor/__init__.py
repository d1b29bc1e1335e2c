"""A small autodiff library in pure Python. To see how it works, read `ops.py`, then `engine.py`."""

from typing import TYPE_CHECKING

from .compiler import jit
from .engine import Value
from .nn import (
    MLP,
    SGD,
    Adam,
    History,
    Layer,
    Module,
    Neuron,
    Perceptron,
    bce,
    bce_with_logits,
    cross_entropy,
    fit,
    half_squared_error,
    hinge,
    mse,
)
from .ops import (
    atan,
    cos,
    dot,
    exp,
    gelu,
    leaky_relu,
    log,
    log1p,
    logsumexp,
    maximum,
    minimum,
    primitive,
    relu,
    sigmoid,
    sin,
    softmax,
    softplus,
    sqrt,
    tan,
    tanh,
)
from .transforms import grad, hessian, jacobian, jvp, value_and_grad

if TYPE_CHECKING:
    from .viz import draw_dot, draw_network, explain, plot_boundary, plot_loss, walkthrough
else:

    def __getattr__(name: str) -> object:
        """Import the pictures on first use, since graphviz alone takes longer than all the rest."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import viz

        return getattr(viz, name)

    def __dir__() -> list[str]:
        return __all__


__version__ = "0.1.0"

__all__ = [
    "MLP",
    "SGD",
    "Adam",
    "History",
    "Layer",
    "Module",
    "Neuron",
    "Perceptron",
    "Value",
    "atan",
    "bce",
    "bce_with_logits",
    "cos",
    "cross_entropy",
    "dot",
    "draw_dot",
    "draw_network",
    "exp",
    "explain",
    "fit",
    "gelu",
    "grad",
    "half_squared_error",
    "hessian",
    "hinge",
    "jacobian",
    "jit",
    "jvp",
    "leaky_relu",
    "log",
    "log1p",
    "logsumexp",
    "maximum",
    "minimum",
    "mse",
    "plot_boundary",
    "plot_loss",
    "primitive",
    "relu",
    "sigmoid",
    "sin",
    "softmax",
    "softplus",
    "sqrt",
    "tan",
    "tanh",
    "value_and_grad",
    "walkthrough",
]
