"""Score gradient checkers on hand-written layers, and time them at about 800 inputs.

Each checker runs at its defaults. The peers get the same NumPy code, wrapped in a
`torch.autograd.Function` or a `jax.custom_vjp`. Pass a number to change the 20 seeds.
"""

import sys
import time
import warnings
from collections import Counter
from pathlib import Path

import jax
import numpy as np
import torch
from jax.test_util import check_grads

from tinygrad_xor import MLP
from tinygrad_xor.testing import check_gradient, check_model

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from testing.gradient import layers

jax.config.update("jax_enable_x64", True)
torch.set_num_threads(1)
warnings.simplefilter("ignore")  # gradcheck warns of float32


def ours(f, x, vjp):
    return check_gradient(f, x, vjp=vjp).verdict


def ours_on_torch(f, x, vjp):
    layer, tensors = layers.as_torch(f, x, vjp)
    return check_gradient(lambda tensors: layer(*tensors), tensors).verdict


def ours_on_jax(f, x, vjp):
    return check_gradient(*layers.as_jax(f, x, vjp)).verdict


def gradcheck(f, x, vjp, fast_mode=False):
    layer, tensors = layers.as_torch(f, x, vjp)
    is_right = torch.autograd.gradcheck(layer, tensors, raise_exception=False, fast_mode=fast_mode)
    return "pass" if is_right else "fail"


def fast_gradcheck(f, x, vjp):
    return gradcheck(f, x, vjp, fast_mode=True)


def jax_check(f, x, vjp):
    layer, arrays = layers.as_jax(f, x, vjp)
    try:
        check_grads(layer, (arrays,), order=1, modes=["rev"])
    except AssertionError:
        return "fail"
    return "pass"


PEERS = {"ours": None, "PyTorch": gradcheck, "JAX": jax_check}


def score(seeds, dtype):
    """Print a row for each checker. Ours also checks one layer through PyTorch, and through JAX."""
    cases = [(make, ours) for make in layers.LAYERS]
    cases += [(layers.gated, ours_on_torch), (layers.gated, ours_on_jax)]
    for name, peer in PEERS.items():
        tallies = {kind: Counter() for kind in ("right", "array", "entry")}
        for make, own in cases:
            check = peer or own
            for seed in range(seeds):
                f, x, vjp = make(rng := np.random.default_rng(seed))
                x = {key: array.astype(dtype) for key, array in x.items()}
                tallies["right"][check(f, x, vjp)] += 1
                for key, index, factor in layers.bugs(rng, f, x, vjp):
                    verdict = check(f, x, layers.planted(vjp, key, index, factor))
                    tallies["array" if index is ... else "entry"][verdict] += 1
        cells = [
            f"{tally['pass']} / {tally['fail']} / {tally.total() - tally['pass'] - tally['fail']}"
            for tally in tallies.values()
        ]
        print(f"| {np.dtype(dtype)} | {name} | {' | '.join(cells)} |", flush=True)


def milliseconds(run, *arguments):
    times = []
    for _ in range(7):
        start = time.process_time()
        run(*arguments)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def race():
    f, x, vjp = layers.two_layer_net(np.random.default_rng(0))
    cases = {
        "right": vjp,
        "one entry 5% off": layers.planted(vjp, "w1", (7, 3), 1.05),
        "one array 1% off": layers.planted(vjp, "w1", ..., 1.01),
        "all signs wrong": lambda p, up: vjp(p, -up),
    }
    print(
        "\n| 803 inputs, ms | ours | on tensors | gradcheck | its fast_mode |\n|---|" + "--:|" * 4
    )
    for name, backward in cases.items():
        checks = ours, ours_on_torch, gradcheck, fast_gradcheck
        times = [
            f"{milliseconds(check, f, x, backward):.0f}, {check(f, x, backward)}"
            for check in checks
        ]
        print(f"| {name} | {' | '.join(times)} |")
    model, rows = MLP(10, [30, 21, 1], seed=0), np.random.default_rng(0).normal(size=(8, 11))
    elapsed = milliseconds(check_model, model, rows[:, 1:], rows[:, 0])
    print(f"\ncheck_model, {len(model.parameters()):,} parameters and 8 rows: {elapsed:.0f} ms\n")


if __name__ == "__main__":
    race()
    print("Each cell is pass / fail / undecided.\n")
    print("| Floats | Checker | Right | 0.1% in an array | 5% in an entry |\n|---|---|--:|--:|--:|")
    for dtype in np.float64, np.float32:
        score(int(sys.argv[1]) if sys.argv[1:] else 20, dtype)
