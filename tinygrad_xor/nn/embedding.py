"""`Embedding`: a table of weights, with a row for each token."""

from ..engine import Value
from ..lists import lookup
from ..plumbing.settings import read_count, read_seed
from .initialisation import Seed, check_size
from .module import Module


class Embedding(Module):
    """A trainable vector of `size` numbers for each of `count` tokens, drawn from N(0, 1).

    >>> len(Embedding(27, 4)(26))
    4
    """

    def __init__(self, count: int, size: int, *, seed: Seed = None) -> None:
        count = read_count(count, "count")
        size = read_count(size, "size")
        check_size(count * size)
        rng = read_seed(seed)
        self.weight = [
            [Value(rng.gauss(0, 1), label=f"E{i}.w{j}") for j in range(size)] for i in range(count)
        ]

    def __call__(self, index: int) -> list[Value]:
        row: list[Value] = lookup(self.weight, index)
        return row

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.weight)}, {len(self.weight[0])})"
