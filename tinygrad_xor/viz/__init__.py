"""Ways to see a graph, a network and a training run. Every number comes from the engine."""

from .explanation import explain
from .graph import draw_dot
from .hidden import animate, plot_hidden
from .network import draw_network
from .page import walkthrough
from .plots import plot_boundary, plot_loss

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
