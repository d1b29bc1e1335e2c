"""`assert_gradient`: let Hypothesis search a whole domain for a point where a gradient is wrong."""

from collections import Counter
from math import inf
from numbers import Real
from typing import Any

from ..extras import require
from ..floats import as_list, describe
from ..transforms import Function
from .checks import CheckResult, check_gradient

LEAST_SHARE_CHECKED = 0.1


class _WrongGradientError(AssertionError):
    """Ours, as opposed to an assertion within the user's function."""


def assert_gradient(f: Function, domain: Any, gradient: Function | None = None) -> None:
    """Raise an AssertionError unless `check_gradient` confirms the gradient across `domain`.

    The domain is `(low, high)`, a list of those for a function of a list, or a Hypothesis
    strategy. Points with no slope to check are passed over, but a tenth of all must pass.

    >>> assert_gradient(lambda x: x[0] * log(x[1]), [(-5, 5), (0, 10)])
    """
    __tracebackhide__ = True  # pytest then shows the user's line and our message, and no more
    hypothesis = require("hypothesis", "testing")
    counts: Counter[str] = Counter()
    examples: dict[str, CheckResult] = {}

    def search(x: Any) -> None:
        result = check_gradient(f, x, gradient)
        counts[result.verdict] += 1
        examples.setdefault(result.verdict, result)
        if result.verdict == "fail":
            raise _WrongGradientError(f"wrong gradient{str(result).removeprefix('fail')}")

    # All else is the user's: the number of examples, the seed, the database.
    settings = hypothesis.settings(
        deadline=None,
        report_multiple_bugs=False,
        phases=[phase for phase in hypothesis.settings().phases if phase.name != "explain"],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    try:
        settings(hypothesis.given(_strategy(domain))(search))()
    except _WrongGradientError as error:
        raise AssertionError(str(error)) from None
    except hypothesis.errors.Unsatisfiable:
        raise AssertionError("too little was checked: the domain is empty") from None
    if counts["pass"] < max(1, LEAST_SHARE_CHECKED * counts.total()):
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        example = "".join(f"\nsuch as: {examples[verdict]}" for verdict, _ in counts.most_common(1))
        raise AssertionError(
            f"too little was checked ({tally or 'no points'}): "
            f"narrow the domain to where f has a slope that floats can show{example}"
        )


def _strategy(domain: Any) -> Any:
    st = require("hypothesis.strategies", "testing")
    if isinstance(domain, st.SearchStrategy):
        return domain
    parts = as_list(domain)
    if parts == []:
        raise ValueError("the domain is empty: give (low, high), or a list of those")
    if parts and not any(isinstance(part, Real) for part in parts):
        return st.tuples(*map(_strategy, parts)).map(list)
    if not parts or len(parts) != 2 or not all(isinstance(part, Real) for part in parts):
        raise ValueError(
            f"a domain is (low, high), a list of those, or a strategy; got {describe(domain)}"
        )
    low, high = map(float, parts)
    if not -inf <= low < high:
        raise ValueError(f"the domain {domain} is empty or reversed: low must be less than high")
    return st.floats(low, high, allow_nan=False, allow_infinity=False)
