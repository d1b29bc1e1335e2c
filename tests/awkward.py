"""Functions that trouble finite differences.

Each takes a maths module and x, so that mpmath can give the true slope.
"""

import math

import mpmath

# name: (function, points, whether floats show its slope to better than 0.01%)
CASES = {
    "huge argument": (lambda m, x: x * m.sqrt(x), [3e14, 7e100], True),
    "huge value": (lambda m, x: m.cosh(x), [-690.0, 355.5], True),
    "tiny argument": (lambda m, x: 1 / m.sqrt(x), [3e-9, 2e-150], True),
    "tiny value": (lambda m, x: 1e-250 * m.atan(x), [0.7, -40.0], True),
    "far tail": (lambda m, x: m.exp(-x * x / 2), [9.0, -31.0], True),
    "beside a pole": (lambda m, x: 1 / (x - 3), [3.000001, 2.9999], True),
    "beside the domain's edge": (lambda m, x: m.asin(x), [0.9999999, -0.99995], True),
    "beside a kink": (lambda m, x: abs(x - 2) + m.sin(x), [2.000001, 1.99997], True),
    "beside a jump": (lambda m, x: m.exp(x) if x < 1 else 7 * x, [0.99, 1.05], True),
    "fast wave": (lambda m, x: m.cos(3e5 * x), [0.123, -0.9], True),
    "ripple on a ramp": (lambda m, x: x + 1e-4 * m.sin(1e5 * x), [0.4, -2.2], True),
    "ever faster wave": (lambda m, x: m.sin(1 / x), [1e-3, -4e-5], True),
    "steep step": (lambda m, x: m.tanh(1e7 * x), [1e-7, -3e-7], True),
    "hidden rounding": (lambda m, x: (x + 1e5) - 1e5 + x * x, [0.6, -2.9], True),
    "rounding near zero": (lambda m, x: m.log(1 + x) - x / 2, [0.0, 1e-19], True),
    "mild cancellation": (lambda m, x: (m.exp(x) - 1) / x, [0.01, -0.003], True),
    "heavy cancellation": (lambda m, x: m.sqrt(x * x + 1) - x, [2e5, 3e7], False),
    "multiplied-out root": (lambda m, x: x**3 - 3 * x**2 + 3 * x - 1, [1.000001, 0.99999], False),
    "drowned by an offset": (lambda m, x: 3e12 + m.cos(x), [0.8, -2.0], False),
    "saturated": (lambda m, x: 1 / (1 + m.exp(-x)), [33.0, 55.0], False),
    "wave finer than floats": (lambda m, x: m.sin(x), [1e17, -3e20], False),
}


def samples():
    """Yield a name, a function of a float, a point, the true slope there, and its visibility."""
    for name, (f, points, is_visible) in CASES.items():
        for x in points:
            with mpmath.workdps(300):
                step = mpmath.mpf(abs(x) or 1) / 10**80
                slope = float((f(mpmath, x + step) - f(mpmath, x - step)) / (2 * step))
            yield name, (lambda x, f=f: f(math, x)), x, slope, is_visible
