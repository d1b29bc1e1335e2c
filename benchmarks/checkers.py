"""Time gradient checkers, and score them at their default settings.

    python benchmarks/checkers.py [part of a row's name]      the times
    python benchmarks/checkers.py --scores [checker]          the scores: some minutes for all

The peers get the same NumPy code, as a `torch.autograd.Function` or a `jax.custom_vjp`.
No test uses FUNCTIONS. Keep it so: one that has guided a change belongs in `tests/awkward.py`.
"""

import math
import sys
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import mpmath
import numpy as np
from harness import Row, main, one_run, repeated

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from testing.gradient import layers

# Each takes a maths module and x. The first point is an everyday one, and the others are not.
FUNCTIONS = {
    "binary entropy": (lambda m, x: -x * m.log(x) - (1 - x) * m.log(1 - x), [0.3, 2e-8, 0.99999]),
    "logit": (lambda m, x: m.log(x / (1 - x)), [0.6, 3e-12, 0.9999995]),
    "mish": (lambda m, x: x * m.tanh(m.log1p(m.exp(x))), [0.8, -26.0, 45.0]),
    "pseudo-Huber": (lambda m, x: m.sqrt(1 + x * x) - 1, [1.4, 3e-5, -8e9]),
    "Gumbel": (lambda m, x: m.exp(-m.exp(-x)), [0.5, -5.5, 19.0]),
    "normal tail": (lambda m, x: m.log(m.erfc(x) / 2), [0.9, 24.0, -4.0]),
    "Planck": (lambda m, x: x**3 / m.expm1(x), [1.5, 4e-7, 310.0]),
    "Lennard-Jones": (lambda m, x: x**-12 - x**-6, [1.3, 0.02, 1.12246]),
    "Lorentz factor": (lambda m, x: 1 / m.sqrt(1 - (x / 3e8) ** 2), [1e8, 340.0, 2.99999e8]),
    "diode": (lambda m, x: 1e-12 * (m.exp(x / 0.026) - 1), [0.6, -0.4, 1e-6]),
    "resonance": (lambda m, x: 1 / ((x - 50) ** 2 + 1e-8), [48.0, 50.00007, 9e5]),
    "annuity": (lambda m, x: (1 - (1 + x) ** -360) / x, [0.004, 2e-9, -0.3]),
    "chirp": (lambda m, x: m.sin(x * x), [1.1, 170.0, 26000.0]),
    "sinc": (lambda m, x: m.sin(x) / x, [2.0, 6e-4, 7e6]),
    "smaller root": (lambda m, x: (x - m.sqrt(x * x - 4)) / 2, [3.0, 2.0000003, 4e4]),
    "gamma": (lambda m, x: m.gamma(x), [2.6, -2.99998, 168.0]),
    "hinge": (lambda m, x: max(0, 1 - x) ** 2 + x / 100, [0.2, 0.9999996, 1.00002]),
    "wrapped angle": (lambda m, x: m.atan2(m.sin(x), m.cos(x)), [2.2, 3.14159, -5e4]),
    "Poisson loss": (lambda m, x: x - 4e6 * m.log(x), [3e6, 0.05, 4000002.0]),
    "self-power": (lambda m, x: x**x, [1.7, 5e-11, 139.0]),
}


def ours(f, x, vjp):
    from tinygrad_xor.testing import check_gradient

    return check_gradient(f, x, vjp=vjp).verdict


def ours_on_tensors(f, x, vjp):
    layer, tensors = layers.as_torch(f, x, vjp)
    return ours(lambda tensors: layer(*tensors), tensors, None)


def verdict_of(check, *arguments, **options):
    """The peers accept or raise. Stepping outside the domain counts as raising."""
    try:
        check(*arguments, **options)
    except (AssertionError, RuntimeError, ValueError, ArithmeticError, TypeError):
        return "fail"
    return "pass"


def pytorch(f, x, vjp, fast_mode=False):
    import torch

    return verdict_of(torch.autograd.gradcheck, *layers.as_torch(f, x, vjp), fast_mode=fast_mode)


def jax(f, x, vjp):
    import jax.test_util

    jax.config.update("jax_enable_x64", True)
    layer, arrays = layers.as_jax(f, x, vjp)
    return verdict_of(jax.test_util.check_grads, layer, (arrays,), order=1, modes=["rev"])


def one_number():
    """Yield each function at each point, with its true slope and with one 0.01% too large."""
    for f, points in FUNCTIONS.values():
        for x in points:
            with mpmath.workdps(200):
                step = mpmath.mpf(x) / 10**60
                slope = float((f(mpmath, x + step) - f(mpmath, x - step)) / (2 * step))
            for kind, claim in ("right", slope), ("0.01% off", slope * 1.0001):
                plain = lambda p, f=f: np.float64(f(math, float(p["x"])))  # noqa: E731
                yield kind, plain, {"x": np.array(x)}, lambda p, up, s=claim: {"x": up * s}


def of_layers(dtype):
    """Yield each layer at 20 seeds: right, and then with a bug planted in each array in turn."""
    for make in [*layers.LAYERS, layers.gated]:
        for rng in map(np.random.default_rng, range(20)):
            f, x, vjp = make(rng)
            x = {key: array.astype(dtype) for key, array in x.items()}
            yield "right", f, x, vjp
            for key, index, factor in layers.bugs(rng, f, x, vjp):
                kind = "0.1% off in an array" if index is ... else "5% off in an entry"
                yield kind, f, x, layers.planted(vjp, key, index, factor)


def print_scores(wanted):
    """Print pass / fail / undecided for each kind of case, and each checker."""
    checkers = {check.__name__: check for check in (ours, pytorch, jax)}
    suites = {"one number": one_number}
    suites |= {f"{dtype} layers": partial(of_layers, dtype) for dtype in ("float64", "float32")}
    for suite, cases in suites.items():
        for name in wanted or checkers:
            tallies = {}
            for kind, *case in cases():
                tallies.setdefault(kind, Counter())[checkers[name](*case)] += 1
            for kind, tally in tallies.items():
                passed = tally["pass"]
                failed = tally["fail"]
                undecided = tally.total() - passed - failed
                print(f"| {suite}, {kind} | {name} | {passed} / {failed} / {undecided} |")


def on_803_inputs(check, index, factor):
    f, x, vjp = layers.two_layer_net(np.random.default_rng(0))
    vjp = layers.planted(vjp, "w1", index, factor)
    check(f, x, vjp)  # the first call imports what it needs, and is not timed
    return repeated(lambda: [check(f, x, vjp) == "pass"])


def row(index, factor, **others):
    checks = {"ours": ours, "ours, on tensors": ours_on_tensors, "gradcheck": pytorch} | others
    return Row(
        {who: partial(on_803_inputs, c, index, factor) for who, c in checks.items()}, one_run
    )


ROWS = {  # PyTorch's fast_mode passes both of the wrong gradients
    "803 inputs, right": row(..., 1, fast_mode=partial(pytorch, fast_mode=True)),
    "803 inputs, one entry 5% off": row((7, 3), 1.05),
    "803 inputs, one array 1% off": row(..., 1.01),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # gradcheck warns of float32
    if sys.argv[1:2] == ["--scores"]:
        print_scores(sys.argv[2:])
    else:
        main(ROWS)
