"""Neural networks, their losses and their optimizers."""

from .embedding import Embedding
from .history import History
from .layers import MLP, Layer, Neuron
from .losses import bce, bce_with_logits, cross_entropy, half_squared_error, hinge, mse
from .module import Module
from .optimizers import SGD, Adam
from .perceptron import Perceptron

__all__ = [
    "MLP", "SGD", "Adam", "Embedding", "History", "Layer", "Module", "Neuron", "Perceptron",
    "bce", "bce_with_logits", "cross_entropy", "half_squared_error", "hinge", "mse",
]  # fmt: skip
