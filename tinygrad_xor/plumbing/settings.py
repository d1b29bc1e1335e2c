"""Checks for arguments such as a count, a rate or a seed. Each error names the argument."""

import operator
import random
from collections.abc import Mapping
from math import inf
from typing import Any, TypeVar

from .floats import describe, finite

T = TypeVar("T")


def read_count(count: Any, name: str) -> int:
    """Check a setting that counts something."""
    if isinstance(count, bool) or not hasattr(count, "__index__") or count < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, got {describe(count)}")
    return operator.index(count)


def read_setting(number: Any, name: str, at_least: float = 0, below: float = inf) -> float:
    """Check a setting such as a learning rate."""
    try:
        setting = finite(number)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name}: {error}") from None
    if not at_least <= setting < below:
        limit = f" and below {below}" if below < inf else ""
        raise ValueError(f"{name} must be at least {at_least}{limit}, got {number}")
    return setting


def read_choice(choice: Any, name: str, options: Mapping[str, T]) -> T:
    """Look up a setting that is given by name."""
    if not isinstance(choice, str) or choice not in options:
        raise ValueError(f"unknown {name} {choice!r}: choose from {', '.join(options)}")
    return options[choice]


def read_seed(seed: Any) -> Any:
    """Return a source of random numbers: for None, the global one that `random.seed` sets."""
    if seed is None or seed is random:
        return random
    if isinstance(seed, random.Random):
        return seed
    if not hasattr(seed, "__index__"):
        raise ValueError(f"seed must be a whole number or None, got {describe(seed)}")
    return random.Random(operator.index(seed))
