"""See nested data as one row of floats, and build it again with arrays of the user's own kind.

PyTorch and JAX are never imported here: if one of their arrays comes in, they are loaded already.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ...engine import number_of
from ...plumbing.arrays import is_array
from ...plumbing.floats import finite
from ...transforms.trees import (
    ARRAY,
    MAX_LEAVES,
    Structure,
    check_leaves,
    flatten,
    paths,
    places,
    rebuild,
)
from .precision import BY_NAME, declared

MAX_SHOWN = 20


class Block(NamedTuple):
    """A number, an array, or a list (of lists) of numbers, and its `span` in the row."""

    name: str
    path: tuple[Any, ...]
    original: Any
    structure: Structure
    shape: tuple[int, ...]
    span: range


class Layout:
    """`numbers` is the row. With `lists`, a list of numbers is one block, as an array is."""

    def __init__(self, tree: Any, name: str = "x", lists: bool = True) -> None:
        if isinstance(tree, Sequence | Iterator) and not isinstance(tree, tuple | str | bytes):
            tree = list(islice(tree, MAX_LEAVES + 1))
        parts, self.skeleton = flatten(tree, name, _is_block if lists else is_array)
        self.numbers: list[float] = []
        self.blocks: list[Block] = []
        for part, place, path in zip(parts, places(self.skeleton, name), paths(self.skeleton)):
            leaves, structure = flatten(part, place)
            span = range(len(self.numbers), len(self.numbers) + len(leaves))
            self.blocks.append(Block(place, path, part, structure, shape_of(structure) or (), span))
            self.numbers += check_leaves(list(map(number_of, leaves)), structure, place, finite)
        self.precision = declared(parts)
        self._makers = list(map(_maker, self.blocks))

    def names(self) -> list[str]:
        return [name for block in self.blocks for name in places(block.structure, block.name)]

    def build(self, numbers: Sequence[float]) -> Any:
        """Return data like the original, with these numbers. All is new, so f may change it."""
        pieces = [numbers[block.span.start : block.span.stop] for block in self.blocks]
        return rebuild(self.skeleton, [make(piece) for make, piece in zip(self._makers, pieces)])

    def build_plain(self, leaves: Sequence[Any]) -> Any:
        """Like `build`, but for leaves of any type, so that an array is one of NumPy."""
        supply = iter(leaves)
        return rebuild(self.skeleton, [rebuild(block.structure, supply) for block in self.blocks])

    def show(self, numbers: Sequence[float]) -> str:
        """Write the data out in short."""
        texts = []
        for block in self.blocks:
            own = [repr(numbers[i]) for i in block.span[:MAX_SHOWN]]
            if len(block.shape) > 1 or (len(block.span) > 4 and len(self.blocks) > 1):
                texts.append(f"<{' x '.join(map(str, block.shape))} numbers>")
            else:
                more = ", ..." * (len(block.span) > MAX_SHOWN)
                texts.append(f"[{', '.join(own)}{more}]" if block.shape else own[0])
        text = repr(rebuild(self.skeleton, map(_Bare, texts)))
        return text if len(text) < 600 else text[:600] + " ..."


class _Bare(str):
    __repr__ = str.__str__


def library_of(thing: object) -> str:
    """Return "torch" or "jax" for an array of theirs, and otherwise ""."""
    roots = {kind.__module__.partition(".")[0].removesuffix("lib") for kind in type(thing).__mro__}
    return next(iter(roots & {"torch", "jax"}), "")


def shape_of(structure: Structure) -> tuple[int, ...] | None:
    """Return the shape of a number, an array or nested lists, and None if there is none."""
    if structure.kind in (None, ARRAY):
        return structure.keys
    shapes = set(map(shape_of, set(structure.parts))) or {()}
    inner = shapes.pop()
    if structure.kind not in (list, tuple) or shapes or inner is None:
        return None
    return len(structure.parts), *inner


def numbers_in(tree: Any) -> list[Any]:
    return list(map(number_of, flatten(tree)[0]))


def _is_block(thing: Any) -> bool:
    if type(thing) not in (list, tuple):
        return is_array(thing)
    leaves, structure = flatten(thing, is_leaf=is_array)
    is_pair_of_tables = type(thing) is tuple and any(type(part) is list for part in thing)
    return not (is_pair_of_tables or any(map(is_array, leaves)) or shape_of(structure) is None)


def _maker(block: Block) -> Any:
    """Return a function from numbers to something like the block. Integers become floats."""
    original, shape, library = block.original, block.shape, library_of(block.original)
    kind = declared([original]).name
    if not is_array(original):
        if str(getattr(original, "dtype", "")) in BY_NAME:  # a scalar of NumPy
            return lambda numbers: type(original)(numbers[0])
        return lambda numbers: rebuild(block.structure, numbers)
    import numpy as np

    if library == "torch":
        like = original if original.is_floating_point() else original.double()
        convert, wants_grad = sys.modules["torch"].from_numpy, like.requires_grad
        return lambda row: convert(np.array(row).reshape(shape)).to(like).requires_grad_(wants_grad)
    if library == "jax":
        like, asarray = original * 1.0, original.__array_namespace__().asarray
        return lambda numbers: asarray(np.array(numbers, like.dtype).reshape(shape))
    return lambda numbers: np.array(numbers, kind).reshape(shape)
