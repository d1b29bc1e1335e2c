"""The labels that pandas gives to rows."""

from collections import Counter
from typing import Any


def are_in_another_order(index: Any, other: Any) -> bool:
    """Say whether two indexes have the same labels in different orders, as after sorting one."""
    if index.equals(other):  # the usual case, quickly. It is False for one order in two dtypes
        return False
    return list(index) != list(other) and Counter(index) == Counter(other)
