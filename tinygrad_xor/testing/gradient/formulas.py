"""Check a gradient that the user's code gives: a formula, a Jacobian or a backward pass."""

from collections.abc import Callable, Iterator, MutableSequence, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from importlib import import_module
from itertools import product
from math import dist, hypot, isfinite, nan, prod
from operator import getitem
from typing import Any

from ...plumbing.arrays import is_array
from ...plumbing.floats import describe
from ...transforms.derivatives import Function
from ...transforms.trees import flatten, rebuild
from .domain_errors import is_about_numbers
from .entries import DATA_ROUNDING, Examiner, Gradient
from .flattening import Block, Layout, numbers_in, shape_of
from .mixing import check_each_sum, weighted_sum
from .precision import DOUBLE, declared_precision, nudged, precision_of
from .results import CheckResult, examine_and_report, worst_result

# A backward pass must be in proportion to its upstream gradient, so it gets the weights times each
# of these. None is 1, which would excuse a pass that forgets to multiply. They are powers of two,
# so a right pass gives the same digits for all, and need be measured only once.
FIRST_FACTOR = -0.5
OTHER_FACTORS = (0.5, -256.0, 256.0)
NUDGES = range(3)  # the seeds of points beside x: two might give the same slope by chance
ONE_OUTPUT = [Block("f(x)", range(1))]
NOT_IN_PROPORTION = (
    "the backward pass is not in proportion to its upstream gradient: does it ignore it, clip it, "
    "go by its sign, or add to the result of an earlier call?"
)


class WrongShapeError(Exception):
    """An array of the gradient does not fit its array of x. That is a finding, not bad input."""


@dataclass
class FormulaCheck:
    """One check of either `gradient(x)` or `vjp(x, upstream)`. The other is None."""

    f: Function
    x: Layout
    gradient: Any
    vjp: Any
    tolerance: float | None

    def run(self) -> CheckResult:
        """Do the check, at a point where f is known to be defined."""
        point = self.x.numbers
        self.y = Layout(self.call(point), "f(x)", is_block=is_array)
        of_x = declared_precision(self.x.build(point))
        self.precision = max(of_x, precision_of(self.call, point))
        try:
            return check_each_sum(self.call, point, self.precision, self._check_sum)
        except WrongShapeError as error:
            return CheckResult("fail", hints=[str(error)])

    def call(self, point: Sequence[float]) -> Any:
        """Call f on these numbers, in the containers and dtypes of x."""
        return self.f(self.x.build(point))

    def _check_sum(self, weights: list[float]) -> CheckResult:
        """Check the gradient of one weighted sum of f's outputs."""
        point = self.x.numbers
        try:
            slopes = self._slopes(weights, FIRST_FACTOR, point)
            precision = precision_of(partial(self._ask, weights, FIRST_FACTOR), point)
        except Exception as error:
            if not is_about_numbers(error):
                raise
            slopes = [nan] * len(point)
            precision = DOUBLE

        # A large upstream may overflow. Then the distance is nan, and that answer is left out.
        others = [self._probe(weights, factor, point) for factor in OTHER_FACTORS if self.vjp]
        rounding = precision.epsilon * hypot(*slopes)
        differing = [other for other in others if dist(other, slopes) > rounding]

        slack = [0.0] * len(point)
        if not differing and (len(point) > 1 or precision > self.precision):
            slack = self._spread_nearby(weights, max(DATA_ROUNDING, precision.epsilon))

        total = weighted_sum(self.call, weights)
        results = []
        for claimed in [slopes, *differing]:
            gradient = Gradient(claimed, slack, weights, precision=precision)
            examiner = Examiner(total, point, gradient, self.precision, self.tolerance)
            results.append(examine_and_report(examiner, self.x))
        result = worst_result(results)
        if differing and result.verdict == "fail":
            result.hints = [NOT_IN_PROPORTION]
        return result

    def _spread_nearby(self, weights: list[float], share: float) -> list[float]:
        """Return how far each claimed slope varies, when x is changed by this share of itself.

        Rounding within a formula acts as if it had been given a slightly different x. That counts
        where its terms cancel, as those of least squares do near the optimum. We leave out x
        itself, or a formula that is wrong at just that point would excuse itself.
        """
        points = [nudged(self.x.numbers, share, seed) for seed in NUDGES]
        nearby = [self._probe(weights, FIRST_FACTOR, point) for point in points]
        return [max(0.0, max(each) - min(each)) for each in zip(*nearby)]  # nan counts as 0

    def _ask(self, weights: list[float], factor: float, point: list[float]) -> Any:
        """Return what the user's code gives. A backward pass gets the weights times the factor."""
        self.call(point)  # a layer's backward pass may read what its forward pass has stored
        x = self.x.build(point)
        if self.vjp:
            answer = self.vjp(x, self.y.build([factor * weight for weight in weights]))
        else:
            answer = self.gradient(x)
        return list(answer) if isinstance(answer, Iterator | MutableSequence) else answer

    def _slopes(self, weights: list[float], factor: float, point: list[float]) -> list[float]:
        """Return the claimed slopes of the weighted sum."""
        answer = self._ask(weights, factor, point)
        if self.vjp:
            return _read(answer, self.x, ONE_OUTPUT, [1 / factor])
        if len(weights) == 1:  # for a list of one output, a gradient will do for the Jacobian
            with suppress(ValueError, WrongShapeError):
                return _read(answer, self.x, ONE_OUTPUT, weights)
        return _read(answer, self.x, self.y.blocks, weights)

    def _probe(self, weights: list[float], factor: float, point: list[float]) -> list[float]:
        """Like `_slopes`, for input that we chose: the user's code is free to refuse it."""
        try:
            return self._slopes(weights, factor, point)
        except Exception:
            return [nan] * len(point)


def _read(jacobian: Any, x: Layout, outputs: Sequence[Block], weights: list[float]) -> list[float]:
    """Add up the rows of a Jacobian by weight. A gradient is the Jacobian of one number."""
    totals = [0j] * len(x.numbers)  # a formula such as x**0.5 may give complex numbers
    for output, block in product(outputs, x.blocks):
        what = f"the gradient of {output.name} in {block.name}"
        try:
            part = reduce(getitem, output.path + block.path, jacobian)
            slopes = [complex(slope + 0) for slope in numbers_in(part)]  # text cannot be added to
        except (LookupError, TypeError, ValueError):
            raise ValueError(
                f"{what} is missing, or is not all numbers: a gradient has the structure of x, and "
                f"a Jacobian has a gradient in the place of each output. Got {describe(jacobian)}"
            ) from None
        shape = output.shape + block.shape
        is_one_number = len(slopes) == prod(shape) == 1
        if shape_of(part) != shape and not is_one_number:
            raise WrongShapeError(
                f"{what} has the wrong shape, {shape_of(part)} for {shape}: "
                "is it transposed, or is a sum missing?"
            )
        for (j, i), slope in zip(product(output.span, block.span), slopes):
            totals[i] += weights[j] * slope
    return [total.real if isfinite(total.real) and not total.imag else nan for total in totals]


def foreign_vjp(f: Function, x: Layout) -> Callable[[Any, Any], Any] | None:
    """If x holds arrays of PyTorch or JAX, return that library's backward pass through f."""
    libraries = {block.library for block in x.blocks}
    if "torch" in libraries:
        if len(libraries) > 1:
            raise ValueError(
                "x mixes tensors with other things: use tensors alone, or pass gradient="
            )
        return partial(_torch_vjp, f)
    return partial(_jax_vjp, f) if "jax" in libraries else None


def _jax_vjp(f: Function, x: Any, upstream: Any) -> Any:
    _, backward = import_module("jax").vjp(f, x)
    return backward(upstream)[0]


def _torch_vjp(f: Function, x: Any, upstream: Any) -> Any:
    torch = import_module("torch")
    inputs, skeleton = flatten(x, is_leaf=is_array)

    def tensors_in(tree: Any) -> tuple[Any, ...]:
        parts, _ = flatten(tree, is_leaf=is_array)
        return tuple(map(torch.as_tensor, parts))

    def flat(*tensors: Any) -> tuple[Any, ...]:
        return tensors_in(f(rebuild(skeleton, tensors)))

    _, gradients = torch.autograd.functional.vjp(flat, tuple(inputs), tensors_in(upstream))
    return rebuild(skeleton, gradients)
