"""Tell "f has no value here" from "f has a bug".

`math.log(-1)` and a product of ill-fitting matrices both raise a plain ValueError. So we look at
where it was raised.
"""

import dis
from collections.abc import Callable
from math import isfinite
from typing import Any

from ...plumbing.floats import describe, is_real
from .flattening import numbers_in

# A ValueError that these packages raise is about shapes or arguments, not about numbers ...
LIBRARIES = {"numpy", "torch", "jax", "scipy", "pandas", "tinygrad_xor"}
# ... except in our modules that refuse an undefined value or slope.
ABOUT_NUMBERS = ".floats", ".operation", ".guards", ".sweeps"
MATH_MESSAGES = "math domain error", "expected a"  # before Python 3.14, and from then on


def why_undefined(evaluate: Callable[[], Any]) -> str:
    """Say why f has no value here, or return "" if it has one. A bug in f is raised."""
    try:
        result = evaluate()
    except Exception as error:
        if not is_about_numbers(error):
            raise
        return f"f raises {type(error).__name__}: {error}"
    outputs = numbers_in(result)
    if not outputs or not all(is_real(y) or isinstance(y, complex) for y in outputs):
        raise ValueError(f"f must return a number, or an array of them, got {describe(result)}")
    return next((f"f gives {y}" for y in outputs if not (is_real(y) and isfinite(y))), "")


def is_about_numbers(error: Exception) -> bool:
    """Say whether the error means that a function is undefined for the numbers it was given."""
    if isinstance(error, ArithmeticError) or type(error).__name__.endswith("LinAlgError"):
        return True
    if not isinstance(error, ValueError):
        return False
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    instruction = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    if instruction != "RAISE_VARARGS":  # no `raise` of Python's, so it came from C
        return str(error).startswith(MATH_MESSAGES)
    module = last.tb_frame.f_globals.get("__name__", "")
    return module.partition(".")[0] not in LIBRARIES or module.endswith(ABOUT_NUMBERS)
