"""Tell an exception that means "f is undefined here" from one that means "f has a bug".

`math.log(-1)` and a product of ill-fitting matrices both raise a plain ValueError, in words that
change from version to version. So we look at where it was raised.
"""

import dis
import math

from ... import operation
from ...plumbing import floats
from ...transforms import sweeps

# A ValueError that these packages raise is about shapes or arguments, not about numbers ...
LIBRARIES = {"numpy", "torch", "jax", "scipy", "pandas", __name__.partition(".")[0]}
# ... except in the modules where we refuse an undefined value or slope.
ABOUT_NUMBERS = {floats.__name__, operation.__name__, sweeps.__name__}


def is_undefined(error: Exception) -> bool:
    if isinstance(error, ArithmeticError) or type(error).__name__ == "LinAlgError":
        return True
    if not isinstance(error, ValueError):
        return False
    last = error.__traceback__
    assert last is not None
    while last.tb_next:
        last = last.tb_next
    frame, line = last.tb_frame, last.tb_lineno
    steps = list(dis.get_instructions(frame.f_code))
    culprit = [step for step in steps if step.offset <= last.tb_lasti][-1]
    if culprit.opname == "RAISE_VARARGS":  # someone wrote `raise ValueError`
        module = frame.f_globals.get("__name__", "")
        return module in ABOUT_NUMBERS or module.partition(".")[0] not in LIBRARIES
    if "CALL" not in culprit.opname:  # an operator, or unpacking: on floats, none raises this
        return False
    # A function written in C raised it. Does that call mention `math`, or a function from it?
    lines = range(line, (getattr(culprit.positions, "end_lineno", 0) or line) + 1)
    scope = frame.f_globals | dict(frame.f_locals)
    for step in steps:
        if step.positions and step.positions.lineno in lines and "LOAD" in step.opname:
            for name in step.argval if isinstance(step.argval, tuple) else [step.argval]:
                thing = scope.get(name)
                if thing is math or getattr(thing, "__module__", "") == "math":
                    return True
    return False
