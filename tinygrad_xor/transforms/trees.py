"""Take nested data apart into a flat list, and put a flat list back together in the same shape.

    leaves, structure = flatten({"w": [1, 2], "b": 3})      # leaves is [1, 2, 3]
    rebuild(structure, [10, 20, 30])                        # {"w": [10, 20], "b": 30}

So the rest of the package only ever works on flat lists. NumPy is imported only once an array
has been passed in, which shows that it is installed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, product
from math import prod
from typing import Any, NamedTuple

from ..arrays import to_array
from ..plumbing.arrays import is_array
from ..plumbing.floats import is_time

MAX_DEPTH = 100  # well within Python's limit on recursion
MAX_LEAVES = 10_000_000  # as Values, so many take gigabytes

ARRAY = "array"


class Structure(NamedTuple):
    """The shape of a tree, without its leaves. Equal shapes are equal, and hash alike."""

    kind: Any = None  # the container's type, ARRAY, or None for a leaf
    keys: tuple[Any, ...] = ()  # a dict's keys, or an array's shape
    parts: tuple[Structure, ...] = ()
    size: int = 1  # the number of leaves


LEAF = Structure()
_NUMBERS = {float, int}


def is_foreign_array(thing: object) -> bool:
    """Say whether this is an array whose arithmetic may differ from plain NumPy's."""
    return is_array(thing) and thing.__class__.__name__ not in ("ndarray", "ValueArray")


def flatten(
    tree: Any, name: str = "x", is_leaf: Callable[[Any], bool] | None = None
) -> tuple[list[Any], Structure]:
    """Return the leaves of nested lists, tuples, dicts and arrays, and the structure around them.

    The tree may also be any other sequence or iterator, which counts as a list.
    Whatever `is_leaf` accepts is left whole.
    """
    if is_leaf and is_leaf(tree):
        return [tree], LEAF
    table = flatten_table(tree)
    if table:
        return table
    if isinstance(tree, Sequence | Iterator) and not isinstance(tree, list | tuple | str | bytes):
        tree = list(islice(tree, MAX_LEAVES + 1))
    leaves: list[Any] = []
    # A container that appears again is copied, not walked again: [x, x] can double 100 times.
    # Each entry holds the container, so that its id stays its own, and where its leaves start.
    done: dict[int, tuple[object, int, Structure]] = {}

    def visit(part: Any, depth: int) -> Structure:
        if type(part) is float or (is_leaf and is_leaf(part)) or not _is_container(part):
            leaves.append(part)
            return LEAF
        if depth == MAX_DEPTH:
            raise ValueError(f"{name} holds itself, or is nested over {MAX_DEPTH} levels deep")
        if id(part) in done:
            _, start, structure = done[id(part)]
            _refuse_too_many(len(leaves) + structure.size, name)
            leaves.extend(leaves[start : start + structure.size])
            return structure
        start = len(leaves)
        if is_array(part):
            entries, structure = _flatten_array(part, name, earlier=start)
            leaves.extend(entries)
        else:
            kind = type(part) if isinstance(part, tuple | dict) else list
            keys = tuple(part) if isinstance(part, dict) else ()
            items = part.values() if keys else part
            _refuse_too_many(start + len(items), name)
            parts = tuple([visit(item, depth + 1) for item in items])
            structure = Structure(kind, keys, parts, len(leaves) - start)
        done[id(part)] = part, start, structure
        return structure

    return leaves, visit(tree, 0)


def _flatten_array(array: Any, name: str, earlier: int) -> tuple[list[Any], Structure]:
    """Flatten an array of any library. `earlier` leaves have been found already."""
    if type(array).__name__ in ("matrix", "MaskedArray"):
        raise TypeError(f"{name} holds a {type(array).__name__}: pass a plain np.array")
    _refuse_too_many(earlier + prod(array.shape), name)
    flat = (array.to_numpy() if hasattr(array, "to_numpy") else array).reshape(-1)
    # tolist() would turn dates into plain counts, and Values into copies.
    keeps_entries = is_time(flat) or flat.dtype == "object"
    entries = list(flat.flat) if keeps_entries else flat.tolist()
    return entries, Structure(ARRAY, tuple(array.shape), (), len(entries))


def _refuse_too_many(count: int, name: str) -> None:
    if count > MAX_LEAVES:
        raise ValueError(f"{name} has over {MAX_LEAVES:,} entries: use an array library")


def flatten_table(tree: Any) -> tuple[list[Any], Structure] | None:
    """Take the usual trees apart with no Python loop: a number, or one or more rows of numbers."""
    if type(tree) is not list:
        is_number = type(tree) in _NUMBERS or hasattr(tree, "apply_op")
        return ([tree], LEAF) if is_number else None
    kinds = set(map(type, tree))
    if kinds <= _NUMBERS:
        return list(tree), _list_of(len(tree), LEAF)
    is_table = kinds == {list} and len(set(map(len, tree))) == 1
    if not is_table or len(tree) * len(tree[0]) > MAX_LEAVES:
        return None
    leaves = list(chain.from_iterable(tree))
    if set(map(type, leaves)) <= _NUMBERS:
        row = _list_of(len(tree[0]), LEAF)
        return leaves, _list_of(len(tree), row)
    return None


def _list_of(count: int, part: Structure) -> Structure:
    return Structure(list, (), (part,) * count, count * part.size)


def rebuild(structure: Structure, leaves: Iterable[Any]) -> Any:
    """Undo `flatten`. An array comes back as one of NumPy."""
    supply = iter(leaves)
    kind = structure.kind
    if kind is None:
        return next(supply)
    if kind == ARRAY:
        return to_array(list(islice(supply, structure.size)), structure.keys)
    if structure.parts == (LEAF,) * len(structure.parts):
        items = list(islice(supply, len(structure.parts)))
    else:
        items = [rebuild(part, supply) for part in structure.parts]
    if issubclass(kind, dict):
        mapping = kind()
        for key, item in zip(structure.keys, items, strict=True):
            mapping[key] = item
        return mapping
    if kind is list:
        return items
    is_named_tuple = hasattr(kind, "_fields")
    return kind(*items) if is_named_tuple else kind(items)


def split_arrays(structure: Structure) -> tuple[Structure, list[tuple[Any, int]]]:
    """Count each array as one leaf. Also list each leaf's shape (None for a number) and size."""
    if not structure.parts and structure.kind in (None, ARRAY):
        shape = structure.keys if structure.kind == ARRAY else None
        return LEAF, [(shape, structure.size)]
    split = [split_arrays(part) for part in structure.parts]
    shapes = [shape for _, own in split for shape in own]
    parts = tuple([part for part, _ in split])
    return structure._replace(parts=parts, size=len(shapes)), shapes


def paths(structure: Structure) -> Iterator[tuple[Any, ...]]:
    """Yield the keys and indexes that lead to each leaf."""
    if structure.kind in (None, ARRAY):
        yield from product(*map(range, structure.keys))
    for i, part in enumerate(structure.parts):
        key = structure.keys[i] if structure.keys else i
        for path in paths(part):
            yield key, *path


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
    except (TypeError, ValueError, OverflowError) as error:  # `checked` has those that passed
        place = next(islice(places(structure, name), len(checked), None))
        raise type(error)(f"{place}: {error}") from None
    return checked


def _is_container(thing: object) -> bool:
    return isinstance(thing, list | tuple | dict) or is_array(thing)
