"""See nested data as one row of floats, and build it again with arrays of the user's own kind.

PyTorch and JAX are imported only once one of their arrays has come in, so they are loaded already.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from ...arrays import NUMPYS, kind_of
from ...engine import number_of
from ...plumbing.arrays import is_array
from ...plumbing.floats import finite, is_real
from ...transforms.trees import LEAF, Structure, check_leaves, flatten, paths, places, rebuild

MOST_NUMBERS_SHOWN = 8  # of one block: a larger one is shown by its shape
MOST_LETTERS_SHOWN = 600  # of all the data
FLOAT_KINDS = "fV"  # NumPy's letters for its own floats, and for added ones such as bfloat16

Shape = tuple[int, ...]


class Block(NamedTuple):
    """A number, an array, or a list (of lists) of numbers, and its `span` in the row."""

    name: str
    span: Sequence[int]
    shape: Shape = ()
    path: tuple[Any, ...] = ()  # the keys and indexes that lead to it
    window: slice = slice(0)  # the span again, as the quick way to cut it out of a row
    original: Any = None
    structure: Structure = LEAF
    library: str = ""  # "torch" or "jax", if the original is an array of theirs

    def like_original(self, row: Sequence[float]) -> Any:
        """Give its part of the row the original's shape, library and dtype. Ints become floats."""
        numbers = row[self.window]
        original = self.original
        if not hasattr(original, "dtype"):
            return rebuild(self.structure, numbers)
        import numpy as np

        array = np.array(numbers).reshape(self.shape)
        if self.library == "torch":
            like = original if original.is_floating_point() else original.double()
            tensor = import_module("torch").from_numpy(array).to(like)
            return tensor.requires_grad_(like.requires_grad)
        if self.library == "jax":
            return import_module("jax.numpy").asarray(array, (original * 1.0).dtype)
        if original.dtype.kind in FLOAT_KINDS:
            array = array.astype(original.dtype.type, copy=False)
        return array if is_array(original) else array[()]  # a scalar of NumPy


def _is_block(thing: Any) -> bool:
    if type(thing) not in (list, tuple):
        return is_array(thing)
    if all(is_real(number_of(item)) for item in thing):
        return True
    # A tuple of lists, such as (weights, biases), is no table.
    is_table = {type(thing), *map(type, thing)} == {list} and all(map(_is_block, thing))
    return is_table and shape_of(thing) is not None


class Layout:
    """The `numbers` in some nested data, their `names`, and the `blocks` that they make up."""

    def __init__(
        self, tree: Any, name: str = "x", is_block: Callable[[Any], bool] = _is_block
    ) -> None:
        parts, self.skeleton = flatten(tree, name, is_block)
        leaves, self._structure = flatten(rebuild(self.skeleton, parts), name)
        numbers = list(map(number_of, leaves))
        self.numbers: list[float] = check_leaves(numbers, self._structure, name, finite)
        self.names = list(places(self._structure, name))
        self._are_numpys = [kind_of(leaf) == NUMPYS for leaf in leaves]
        self.blocks: list[Block] = []
        span = range(0)
        for part, place, path in zip(parts, places(self.skeleton, name), paths(self.skeleton)):
            _, structure = flatten(part)
            span = range(span.stop, span.stop + structure.size)
            window = slice(span.start, span.stop)
            library = _library_of(part)
            block = Block(place, span, shape_of(part), path, window, part, structure, library)
            self.blocks.append(block)

    def build(self, numbers: Sequence[float]) -> Any:
        """Return new data like the original, with these numbers. f is free to change it."""
        return rebuild(self.skeleton, [block.like_original(numbers) for block in self.blocks])

    def holding(self, entries: Sequence[Any]) -> Any:
        """Return new data with these very entries, which may be `Value`s, in arrays of NumPy."""
        return rebuild(self._structure, entries)

    def arrays(self) -> list[Block]:
        """Return the parts that are checked one by one. All the single numbers count as one."""
        arrays = [block for block in self.blocks if block.shape and block.span]
        singles = [block for block in self.blocks if not block.shape]
        if len(singles) > 1:
            span = [block.span[0] for block in singles]
            singles = [Block("the single numbers", span)]
        return arrays + singles

    def as_scalars(self, numbers: Sequence[float]) -> list[float]:
        """Put NumPy's float64 where a scalar of NumPy was: `~(x > 0)` means another thing on it."""
        return [
            import_module("numpy").float64(number) if was_numpys else number
            for number, was_numpys in zip(numbers, self._are_numpys)
        ]

    def __str__(self) -> str:
        texts = [
            f"<{' x '.join(map(str, block.shape))} numbers>"
            if len(block.span) > MOST_NUMBERS_SHOWN
            else repr([self.numbers[i] for i in block.span]).strip("" if block.shape else "[]")
            for block in self.blocks
        ]
        return repr(rebuild(self.skeleton, map(_Unquoted, texts)))[:MOST_LETTERS_SHOWN]


class _Unquoted(str):
    __repr__ = str.__str__


def numbers_in(tree: Any) -> list[Any]:
    """Return the leaves of nested data, with each `Value` as its number."""
    leaves, _ = flatten(tree)
    return list(map(number_of, leaves))


def shape_of(thing: Any) -> Any:
    """Return the shape of a number, an array or nested lists, and None if the lists are ragged."""
    if not isinstance(thing, list | tuple):
        return tuple(thing.shape) if is_array(thing) else ()
    inner, *others = set(map(shape_of, thing)) or {()}
    return None if others or inner is None else (len(thing), *inner)


def _library_of(thing: object) -> str:
    """Return "torch" or "jax" for an array of theirs, and otherwise ""."""
    packages = {
        kind.__module__.partition(".")[0].removesuffix("lib") for kind in type(thing).__mro__
    }
    return next(iter(packages & {"torch", "jax"}), "")
