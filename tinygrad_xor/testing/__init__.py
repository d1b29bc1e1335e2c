"""Gradient checks that need no step size or tolerance, and a grader for your own engine."""

from .grader.engines import check_engine
from .grader.report import EngineReport
from .gradient.checks import check_gradient, check_model
from .gradient.results import CheckResult
from .gradient.search import assert_gradient
from .gradient.strategies import Expression, expressions

__all__ = [
    "CheckResult",
    "EngineReport",
    "Expression",
    "assert_gradient",
    "check_engine",
    "check_gradient",
    "check_model",
    "expressions",
]
