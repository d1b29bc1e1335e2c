"""Take nested data apart into a flat list, and put a flat list back together in the same shape.

    leaves, structure = flatten({"w": [1, 2], "b": 3})      # leaves is [1, 2, 3]
    rebuild(structure, [10, 20, 30])                        # {"w": [10, 20], "b": 30}

So the rest of the package only ever works on flat lists. NumPy is imported only once an array
has been passed in, which shows that it is installed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, product
from math import prod
from typing import Any, NamedTuple

MAX_DEPTH = 100
MAX_LEAVES = 10_000_000

ARRAY = "array"


class Structure(NamedTuple):
    """The shape of a tree, without its leaves. Equal shapes are equal, and hash alike."""

    kind: Any = None  # the container's type, ARRAY, or None for a leaf
    keys: tuple[Any, ...] = ()  # a dict's keys, or an array's shape
    parts: tuple[Structure, ...] = ()
    size: int = 1  # the number of leaves


LEAF = Structure()


def is_array(thing: object) -> bool:
    """Say whether this is an array of NumPy, PyTorch, JAX or pandas, and not a NumPy scalar."""
    return hasattr(type(thing), "__array__") and hasattr(type(thing), "__len__")


def flatten(
    tree: Any, name: str = "x", is_leaf: Callable[[Any], bool] | None = None
) -> tuple[list[Any], Structure]:
    """Return the leaves of nested lists, tuples, dicts and arrays, and the structure around them.

    Other sequences and iterators count as lists. Whatever `is_leaf` accepts is left whole.
    """
    leaves: list[Any] = []
    # A container that appears again is copied, not walked again: [x, x] can double 100 times.
    done: dict[int, tuple[object, int, Structure]] = {}

    def visit(part: Any, depth: int) -> Structure:
        if type(part) is float or (is_leaf and is_leaf(part)) or not _is_container(part):
            leaves.append(part)
            return LEAF
        if depth == MAX_DEPTH:
            raise ValueError(f"{name} holds itself, or is nested over {MAX_DEPTH} levels deep")
        if id(part) in done:
            _, start, structure = done[id(part)]
            make_room(structure.size)
            leaves.extend(leaves[start : start + structure.size])
            return structure
        start = len(leaves)
        if is_array(part):
            if type(part).__name__ in ("matrix", "MaskedArray"):
                raise TypeError(f"{name} holds a {type(part).__name__}: pass a plain np.array")
            make_room(prod(part.shape))
            leaves.extend(getattr(part, "to_numpy", lambda: part)().reshape(-1).tolist())
            structure = Structure(ARRAY, tuple(part.shape), (), len(leaves) - start)
        else:
            kind = type(part) if isinstance(part, tuple | dict) else list
            keys = tuple(part) if isinstance(part, dict) else ()
            items = list(part.values() if keys else islice(part, MAX_LEAVES + 1))
            make_room(len(items))
            parts = tuple([visit(item, depth + 1) for item in items])
            structure = Structure(kind, keys, parts, len(leaves) - start)
        done[id(part)] = part, start, structure
        return structure

    def make_room(count: int) -> None:
        if len(leaves) + count > MAX_LEAVES:
            raise ValueError(f"{name} has over {MAX_LEAVES:,} entries: use an array library")

    if type(tree) is list and not is_leaf and set(map(type, tree)) <= {float, int}:  # the usual
        return list(tree), Structure(list, (), (LEAF,) * len(tree), len(tree))
    return leaves, visit(tree, 0)


def rebuild(structure: Structure, leaves: Iterable[Any]) -> Any:
    """Undo `flatten`. An array of floats comes back as a float array, any other as objects."""
    supply = iter(leaves)
    kind = structure.kind
    if kind is None:
        return next(supply)
    if kind == ARRAY:
        return to_array(list(islice(supply, structure.size)), structure.keys)
    items = [next(supply) if part is LEAF else rebuild(part, supply) for part in structure.parts]
    if issubclass(kind, dict):
        mapping = kind()
        for key, item in zip(structure.keys, items, strict=True):
            mapping[key] = item
        return mapping
    return items if kind is list else kind(*items) if hasattr(kind, "_fields") else kind(items)


def to_array(entries: list[Any], shape: tuple[int, ...]) -> Any:
    """Make a NumPy array: of floats if the entries are floats, else of objects."""
    import numpy as np

    dtype = float if set(map(type, entries)) <= {float} else object
    return np.fromiter(entries, dtype, len(entries)).reshape(shape)


def places(structure: Structure, name: str = "x") -> Iterator[str]:
    """Yield the way to each leaf as Python spells it, such as `x["w"][1, 2]`."""
    if structure.kind is None:
        yield name
    elif structure.kind == ARRAY:
        for index in product(*map(range, structure.keys)):
            yield f"{name}[{', '.join(map(str, index))}]" if index else name
    else:
        fields = getattr(structure.kind, "_fields", ())
        for i, part in enumerate(structure.parts):
            key = structure.keys[i] if structure.keys else i
            spelled = f'"{key}"' if isinstance(key, str) else repr(key)
            yield from places(part, f"{name}.{fields[i]}" if fields else f"{name}[{spelled}]")


def check_leaves(
    leaves: Sequence[Any], structure: Structure, name: str, check: Callable[[Any], Any]
) -> list[Any]:
    """Return `check(leaf)` for each leaf. If one raises, add its place to the message."""
    checked: list[Any] = []
    try:
        checked.extend(map(check, leaves))
    except (TypeError, ValueError, OverflowError) as error:
        place = next(islice(places(structure, name), len(checked), None))
        raise type(error)(f"{place}: {error}") from None
    return checked


def _is_container(thing: object) -> bool:
    if isinstance(thing, list | tuple | dict) or is_array(thing):
        return True
    return isinstance(thing, Sequence | Iterator) and not isinstance(thing, str | bytes)
