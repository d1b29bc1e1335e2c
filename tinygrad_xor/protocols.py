"""How a `Value` is inspected, compared, printed and copied. There is no calculus here.

A comparison must give what it would give on plain numbers, and there are two kinds of those:

    ~(5.0 > 1) is -2,                    and (5.0 > 1) + (5.0 > 2) is 2
    ~(np.float64(5) > 1) is False,       and the sum of two of NumPy's truths is True

So each node notes in `_kind` whose number it stands for. Whatever NumPy computes is NumPy's, and
arithmetic passes that on, as it does on plain numbers. A node that NumPy puts in an array without
asking us may be either from then on: `numpy_support/truths.py` says how that one compares.
"""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any, NoReturn

from .arrays import EITHER, PYTHONS, numpy_module
from .functions.methods import Methods
from .operation import Op
from .ops import VARIABLE

if TYPE_CHECKING:
    from .engine import Value


class ValueProtocols(Methods):
    """The base class of `Value`."""

    __slots__ = ()

    if TYPE_CHECKING:  # what `Value` provides
        # fmt: off
        data: float; grad: float; label: str; op: Op | None; born: int  # noqa: E702
        _a: Any; _a_number: float; _a_slope: float  # noqa: E702
        _b: Any; _b_number: float; _b_slope: float  # noqa: E702
        _wide: tuple[Sequence[Any], Sequence[float], Sequence[float]] | None
        _scratch: Any; _kind: int  # noqa: E702
        # fmt: on

    def _inputs(self) -> tuple[Sequence[Value | None], Sequence[float], Sequence[float]]:
        """Return the sources, numbers and slopes, from whichever slots hold them."""
        if self._wide:
            return self._wide
        if self.op and len(self.op.partials) == 1:
            return (self._a,), (self._a_number,), (self._a_slope,)
        return (self._a, self._b), (self._a_number, self._b_number), (self._a_slope, self._b_slope)

    @property
    def sources(self) -> Sequence[Any]:
        """The `Value` that each input came from, or None for a plain number."""
        return self._inputs()[0]

    @property
    def numbers(self) -> Sequence[float]:
        """Each input's number as the forward pass saw it, even if its `.data` has changed since."""
        return self._inputs()[1]

    @property
    def slopes(self) -> Sequence[float]:
        """This node's slope in each source. It is nan or inf where there is no finite one."""
        return self._inputs()[2]

    @property
    def edges(self) -> tuple[tuple[Value, float], ...]:
        """A pair (input, slope) for each input that is a `Value`, as in `micro.py`."""
        return tuple([(v, slope) for v, slope in zip(self.sources, self.slopes) if v is not None])

    @property
    def inputs(self) -> tuple[Value | float, ...]:
        """The operands in order: `Value`s, and floats for plain numbers."""
        return tuple([x if v is None else v for v, x in zip(self.sources, self.numbers)])

    # fmt: off
    def __lt__(self, other: Value | float) -> bool: return self._truth(self.data < other)
    def __le__(self, other: Value | float) -> bool: return self._truth(self.data <= other)
    def __gt__(self, other: Value | float) -> bool: return self._truth(self.data > other)
    def __ge__(self, other: Value | float) -> bool: return self._truth(self.data >= other)
    def __bool__(self) -> bool: return bool(self.data)
    # fmt: on

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ValueProtocols):
            return self._truth(self.data == other)
        # Two weights that happen to be equal are still two weights: `p in params` needs that.
        if self is other or (self.op is None and other.op is None):
            return self._truth(self is other)
        is_equal = self.data == other.data and (_stands_for_float(self) or _stands_for_float(other))
        return self._truth(other._truth(is_equal))

    def __ne__(self, other: object) -> bool:
        if not isinstance(other, ValueProtocols):
            return self._truth(self.data != other)
        return self._truth(other._truth(not self == other))

    def _truth(self, answer: bool) -> bool:
        """Return the answer to a comparison as the truth that this kind of number gives."""
        if self._kind == PYTHONS:
            return answer
        if type(answer) is not bool:  # an array, or a stand-in of jit's
            if hasattr(answer, "note_numpy"):
                answer.note_numpy()
            return answer
        return numpy_module("truths").truth_of_kind(self._kind, answer)  # type: ignore[no-any-return]

    def _leave_python(self, kind: int) -> None:
        """Change the kind, if it is Python's. Not so for a leaf, which outlives the call."""
        if self._kind == PYTHONS and self.op is not None:
            self._kind = kind  # type: ignore[misc]  # the slot is in `Value`

    @property
    def __array_struct__(self) -> NoReturn:
        """NumPy looks for this on all that it puts in an array: our only news of np.array([x])."""
        self._leave_python(EITHER)
        raise AttributeError("a Value is no array")

    __hash__ = object.__hash__

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self.data!r}, grad={self.grad!r}{label})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.op is not None:
            raise TypeError("only a leaf Value can be copied or pickled: call .detach() first")
        own_attributes = self.__dict__ or None
        slots = {"grad": self.grad, "label": self.label}
        return type(self), (self.data,), (own_attributes, slots)

    def __float__(self) -> NoReturn:
        raise TypeError(
            "turning a Value into a float would drop its gradient. To read the number, as for a "
            "plot, write .data. To keep the gradient, leave out any cast such as dtype=float, and "
            "use tinygrad_xor's exp(x) for math.exp(x); for a function that it lacks, see "
            "primitive. An array of floats, such as np.zeros(n) or np.eye(n), cannot hold Values: "
            "make it with np.zeros_like(x, shape=...), or join the parts with np.stack or np.block"
        )

    def _no_such_hook(self, *anything: object) -> NoReturn:
        raise AttributeError(
            "_backward, _prev and _op are micrograd's, and would do nothing here: read .inputs "
            "and .op, and make an operation of your own with primitive(name, forward, *partials)"
        )

    _backward = _prev = _op = property(_no_such_hook, _no_such_hook)


Number.register(ValueProtocols)  # so that np.isscalar() says what it would say of a float


def _stands_for_float(value: ValueProtocols) -> bool:
    """Say whether this would be a float, if the function being differentiated had got floats."""
    pending = [value]
    seen = {value}
    while pending:
        node = pending.pop()
        if node.op is None:  # it depends on a weight, so it would have been a Value in any case
            return False
        if node.op is not VARIABLE:
            sources = {source for source in node.sources if source is not None} - seen
            pending += sources
            seen |= sources
    return any(node.op is VARIABLE for node in seen)
