"""Read from a function's bytecode which variables it uses, and which words."""

import dis
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

COMPARES_IDENTITY = "the operator is"  # the word for any `is` but `is None`


class Use(NamedTuple):
    """A global or captured variable and the attributes that follow it, as in `np.linalg.solve`."""

    is_global: bool
    variable: str
    attributes: tuple[str, ...]


@lru_cache(maxsize=4096)
def uses_and_words(code: CodeType) -> tuple[list[Use], set[str]]:
    """Go through some code, with the functions and comprehensions within it.

    Its words are the names of its globals, its attributes and its instructions.
    """
    uses, words = [], set(code.co_names)
    attributes: tuple[str, ...] = ()
    following = None
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for step, before in pairwise(reversed(steps)):  # so a variable comes after its attributes
        is_global = step.opname.endswith("_GLOBAL") or step.opname == "LOAD_NAME"
        if (step.argval, following) == ("type", "self"):  # self is no stand-in, so this is harmless
            words.add("__class__")
        elif is_global or step.opname.endswith("DEREF"):
            uses.append(Use(is_global, step.argval, attributes))
        is_attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD")
        attributes = (step.argval, *attributes) if is_attribute else ()
        compares_identity = step.opname == "IS_OP" and before.argrepr != "None"
        words.add(COMPARES_IDENTITY if compares_identity else step.opname)
        following = step.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_uses, inner_words = uses_and_words(constant)
            uses += inner_uses
            words |= inner_words
    return list(dict.fromkeys(uses)), words
