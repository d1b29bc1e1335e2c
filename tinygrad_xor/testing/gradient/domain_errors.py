"""Tell an exception that means "f has no value here" from one that means "f has a bug".

`math.log(-1)` and a product of ill-fitting matrices both raise a plain ValueError. So we look at
where it was raised.
"""

import dis
from typing import Any

# A ValueError that these packages raise is about shapes or arguments, not about numbers ...
LIBRARIES = {"numpy", "torch", "jax", "scipy", "pandas", __name__.partition(".")[0]}
# ... except in our modules that refuse an undefined value or slope.
ABOUT_NUMBERS = ".floats", ".operation", ".guards", ".sweeps"


def is_undefined(error: Exception) -> bool:
    if isinstance(error, ArithmeticError) or type(error).__name__.endswith("LinAlgError"):
        return True
    if not isinstance(error, ValueError):
        return False
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    if dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] != "RAISE_VARARGS":  # raised in C
        return str(error).startswith(("math domain error", "expected a"))  # before and from 3.14
    module = last.tb_frame.f_globals.get("__name__", "")
    return module.partition(".")[0] not in LIBRARIES or module.endswith(ABOUT_NUMBERS)
