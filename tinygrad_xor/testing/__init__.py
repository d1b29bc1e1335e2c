"""Gradient checks that need no step size or tolerance, and a grader for your own engine."""

from .checks import check_gradient, check_model
from .grader import check_engine
from .report import EngineReport
from .results import CheckResult
from .search import assert_gradient
from .strategies import Expression, expressions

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
