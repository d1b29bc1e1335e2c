"""Ways to see a graph, a network and a training run. Every number comes from the engine."""

from .graphs.explanation import explain
from .graphs.expression import draw_dot
from .graphs.network import draw_network
from .plots.hidden import animate, plot_hidden
from .plots.training import plot_boundary, plot_loss
from .walkthrough.page import walkthrough  # from here on, the name is the function's

__all__ = [
    "animate",
    "draw_dot",
    "draw_network",
    "explain",
    "plot_boundary",
    "plot_hidden",
    "plot_loss",
    "walkthrough",
]
