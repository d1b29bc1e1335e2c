"""The logarithm of the gamma function and its derivatives, on floats, accurate near their zeros."""

import math

# The Bernoulli numbers B2, B4, ..., B16
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
# The first derivative is 0 here. The second number is what the first one lost to rounding.
ROOT = 1.4616321449683622
ROOT_REST = 9.549995429965697e-17
NEAR = 0.02  # this close to a zero, the usual formulas have lost digits, and Taylor's takes over
TAYLOR_TERMS = 10  # enough for every digit, within NEAR
STIRLING_FROM = 15.0  # from here on, the terms in BERNOULLI are enough for every digit


def log_gamma(x: float) -> float:
    """Return log(abs(gamma(x)))."""
    zero = 1.0 if x < 1.5 else 2.0  # the nearer of the two points where the result is 0
    return _taylor(-1, zero, x - zero) if abs(x - zero) < NEAR else math.lgamma(x)


def polygamma(n: float, x: float) -> float:
    """Return derivative number n + 1 of `log_gamma`."""
    if x <= 0.0:  # reflect, so that the cost does not grow with -x
        below, above = x % 1.0, -x % 1.0
        if below == 0.0:
            raise ValueError("gamma has a pole here")
        return _series(n, below) - math.pow(-1.0, n) * (_series(n, above) - _series(n, 1.0 - x))
    if n == 0 and abs(x - ROOT) < NEAR:
        return _taylor(0, ROOT, x - ROOT - ROOT_REST)
    return _series(n, x)


def _series(n: float, x: float) -> float:
    """Step up to a large x, where Stirling's series is exact to the last digit."""
    total = 0.0
    while x < STIRLING_FROM + n:
        total += x ** (-n - 1.0)
        x += 1.0
    total += (x**-n / n if n else -math.log(x)) + x ** (-n - 1.0) / 2.0
    term = (n + 1.0) / 2.0 * x ** (-n - 2.0)
    k = 2.0  # the index of the Bernoulli number
    for number in BERNOULLI:
        total += number * term
        term *= (n + k) * (n + k + 1.0) / ((k + 1.0) * (k + 2.0)) / x / x
        k += 2.0
    return -math.pow(-1.0, n) * math.gamma(n + 1.0) * float(total)


def _taylor(n: float, zero: float, step: float) -> float:
    """Return `polygamma(n, zero + step)`, where `polygamma(n, zero)` is 0."""
    total = 0.0
    factor = 1.0  # step**k / k!
    for k in range(1, TAYLOR_TERMS + 1):
        factor *= step / k
        total += factor * _series(float(n + k), zero)
    return total
