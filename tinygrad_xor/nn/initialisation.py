"""A new network's weights: how many there may be, how they are drawn, and what they are called.

Drawn weights suit standardised data, so `fit` converts them to the units of raw data. It must never
do that to trained weights, and no look at a number can tell the two apart. So each layer keeps a
fingerprint of the weights that were drawn for it.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

from ..engine import Value, number_of
from ..plumbing.floats import as_list, describe
from ..plumbing.settings import read_choice, read_count, read_seed, read_setting
from .activations import RECTIFIERS, Activation

if TYPE_CHECKING:
    from .layers import Layer, Neuron

MAX_PARAMETERS = 5_000_000  # each is a Python object, so these take over a gigabyte

Init = Callable[[random.Random, int], float]
Seed = int | random.Random | None

# Each draws one weight. "auto" keeps the spread of a layer's sums near that of its inputs.
INITS: dict[str, Callable[[random.Random, float], float]] = {
    "auto": lambda rng, spread: rng.uniform(-1, 1) * math.sqrt(3) * spread,
    "uniform": lambda rng, spread: rng.uniform(-1, 1),
    "normal": lambda rng, spread: rng.gauss(0, 1),
    "zeros": lambda rng, spread: 0.0,
}

# The fingerprints of all the layers that this process has drawn, so that a copy of one is known too
_drawn_here: set[int] = set()


def read_widths(nin: int, sizes: Iterable[int], bias: bool, name: str) -> list[int]:
    """Check the number of a network's inputs, and of the neurons in each layer. List them all."""
    listed = as_list(sizes)
    if not listed:
        raise ValueError(f"sizes must list each layer's size, as [4, 1]; got {describe(sizes)}")
    widths = [read_count(nin, "nin")] + [read_count(size, name) for size in listed]
    check_size(sum((inputs + bool(bias)) * neurons for inputs, neurons in pairwise(widths)))
    return widths


def check_size(count: int) -> None:
    """Refuse a model that would fill the memory, before any of it is made."""
    if count > MAX_PARAMETERS:
        raise ValueError(
            f"this would make {count:,} parameters, and the limit is {MAX_PARAMETERS:,}: "
            "choose smaller sizes, or use an array library such as PyTorch"
        )


def draw_weights(nin: int, activation: Activation, init: str | Init, seed: Seed) -> list[float]:
    """Return the first weights of one neuron."""
    nin = read_count(nin, "nin")
    check_size(nin)
    rng = read_seed(seed)
    if callable(init):
        return [read_setting(init(rng, nin), "init's result", -math.inf) for _ in range(nin)]
    # A rectifier passes about half of its input, so its weights get twice the variance.
    spread = math.sqrt((2 if activation in RECTIFIERS else 1) / nin)
    draw = read_choice(init, "init", INITS)
    return [draw(rng, spread) for _ in range(nin)]


def prefix_labels(letter: str, parts: Iterable[Neuron | Layer]) -> None:
    """Give parameters labels such as `L0.N2.w1`, which pictures and tables show."""
    for number, part in enumerate(parts):
        for neuron in part.units():
            for parameter in (*neuron.w, neuron.b):
                if isinstance(parameter, Value):
                    parameter.label = f"{letter}{number}.{parameter.label}"


def note_as_drawn(layer: Layer, init: str | Init) -> None:
    """Remember the weights that a layer has just been given."""
    layer._drawn = _fingerprint(layer)
    if init != "zeros":  # zeros in another layer would be no copy of these
        _drawn_here.add(layer._drawn)


def is_as_drawn(layer: Layer) -> bool:
    """Say whether a layer's weights are exactly as drawn, for it or another, and never fitted."""
    now = _fingerprint(layer)
    return now != layer._fitted and (now == layer._drawn or now in _drawn_here)


def note_as_fitted(layer: Layer) -> None:
    """Remember that a run has used a layer. Even if it did not move, the others now rely on it."""
    if is_as_drawn(layer):
        layer._fitted = _fingerprint(layer)
        _drawn_here.discard(layer._fitted)


def _fingerprint(layer: Layer) -> int:
    """Hash the weights. The biases are left out, since it is usual to set those by hand."""
    return hash(tuple([number_of(w) for neuron in layer.neurons for w in neuron.w]))
