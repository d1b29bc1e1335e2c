"""How numbers and labels are spelled, in every picture and explanation."""

import re
from math import prod

DIGITS = 6  # significant ones, in all but the pictures that are short of room
TOO_MANY_DIGITS = 17  # a float holds about 16
MAX_LABEL = 1000  # characters
WRITTEN_IN_FULL = 1e7  # below this, 12345 reads better than 1.234e+04

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}")
_ARITHMETIC = re.compile(r"[-+*/%^@<>=,\u2212\u00b1\u00b7\u00d7\u00f7]|^[\d.]+ ?[^\d.]")  # or 2x


def visible(label: object) -> str:
    """Return a user's text as typed, but for control characters, which become escapes."""
    text = str(label)
    if len(text) > MAX_LABEL:
        text = text[:MAX_LABEL] + "..."
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def number(x: float, digits: int = DIGITS) -> str:
    """Round to significant digits, so that 1e-06 never shows as 0."""
    if 10**digits <= abs(x) < WRITTEN_IN_FULL:
        return f"{x:.0f}"
    return f"{x:z.{digits}g}"  # the z turns -0 into 0


def factor(x: float, digits: int = DIGITS) -> str:
    """Spell a number that stands after an operator."""
    return f"({number(x, digits)})" if x < 0 else number(x, digits)


def factors(xs: list[float]) -> list[str]:
    """Spell the factors of a product, with as many digits as a calculator needs to arrive at it."""
    product = number(prod(xs))
    for digits in range(DIGITS, TOO_MANY_DIGITS):
        as_shown = [float(number(x, digits)) for x in xs]
        if number(prod(as_shown)) == product:
            break
    return [factor(x, digits) for x in xs]


def bracketed(name: str) -> str:
    """Spell a name that stands beside an operator: the label `a+b` times c is `(a+b) * c`."""
    outside = name  # what is not in brackets of its own
    while _BRACKETS.search(outside):
        outside = _BRACKETS.sub("", outside)
    return f"({name})" if _ARITHMETIC.search(outside) else name


def listed(texts: list[str], most: int, between: str = ", ") -> str:
    """Join the first `most` texts, with dots for any others."""
    if len(texts) > most:
        texts = [*texts[:most], "..."]
    return between.join(texts)
