"""A small autodiff library in pure Python. To see how it works, read `micro.py`."""

from importlib import import_module
from typing import TYPE_CHECKING

from .engine import Value
from .functions.special import (
    acos, acosh, asin, asinh, atan2, atanh, clip, cosh, erf, erfc, expm1, hypot, lgamma, log2,
    log10, sinh,
)
from .lists import dot, logsumexp, lookup, softmax
from .nn import (
    MLP, SGD, Adam, Embedding, History, Layer, Module, Neuron, Perceptron, bce, bce_with_logits,
    cross_entropy, half_squared_error, hinge, mse,
)
from .operation import primitive
from .ops import (
    atan, cos, exp, gelu, leaky_relu, log, log1p, maximum, minimum, relu, sigmoid, sin, softplus,
    sqrt, tan, tanh, where,
)

# The toolboxes are loaded on first use, so a program that only needs `Value` never waits for them.
_TOOLBOXES = {
    ".transforms.derivatives": "grad hessian jacobian jvp value_and_grad",
    ".compiler.function": "jit",
    ".compiler.mapping": "vmap",
    ".train.loop": "fit",
    ".viz.graphs.explanation": "explain",
    ".viz.graphs.expression": "draw_dot",
    ".viz.graphs.network": "draw_network",
    ".viz.plots.hidden": "animate plot_hidden",
    ".viz.plots.training": "plot_boundary plot_loss",
    ".viz.walkthrough.page": "walkthrough",
}

if TYPE_CHECKING:
    from .compiler.function import jit
    from .compiler.mapping import vmap
    from .train.loop import fit
    from .transforms.derivatives import grad, hessian, jacobian, jvp, value_and_grad
    from .viz.graphs.explanation import explain
    from .viz.graphs.expression import draw_dot
    from .viz.graphs.network import draw_network
    from .viz.plots.hidden import animate, plot_hidden
    from .viz.plots.training import plot_boundary, plot_loss
    from .viz.walkthrough.page import walkthrough
else:

    def __getattr__(name: str) -> object:
        for toolbox, names in _TOOLBOXES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(toolbox, __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__version__ = "0.4.0"

__all__ = [
    "MLP", "SGD", "Adam", "Embedding", "History", "Layer", "Module", "Neuron", "Perceptron",
    "Value", "acos", "acosh", "animate", "asin", "asinh", "atan", "atan2", "atanh", "bce",
    "bce_with_logits", "clip", "cos", "cosh", "cross_entropy", "dot", "draw_dot", "draw_network",
    "erf", "erfc", "exp", "explain", "expm1", "fit", "gelu", "grad", "half_squared_error",
    "hessian", "hinge", "hypot", "jacobian", "jit", "jvp", "leaky_relu", "lgamma", "log", "log1p",
    "log2", "log10", "logsumexp", "lookup", "maximum", "minimum", "mse", "plot_boundary",
    "plot_hidden", "plot_loss", "primitive", "relu", "sigmoid", "sin", "sinh", "softmax",
    "softplus", "sqrt", "tan", "tanh", "value_and_grad", "vmap", "walkthrough", "where",
]
