"""Time value and gradient for every contender, each in its own process, and print one table.

python benchmarks/speed.py [part of a workload's name]
"""

import importlib
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from math import isclose
from typing import Any, NamedTuple

import by_hand
from contenders import CONTENDERS
from workloads import WORKLOADS, XOR, point

WHOLE_FIT = "fit XOR, 2-3-1, 1,000 epochs"
COMPILERS = ("ours, compiled", "ours, Numba", "JAX, jit", "CasADi")
REPEATS = 5


class Timing(NamedTuple):
    seconds: float
    compile_seconds: float
    megabytes: float
    numbers: list[float]


def clock(f: Callable[..., Any], *args: Any) -> float:
    start = time.perf_counter()
    f(*args)
    return time.perf_counter() - start


def timing(seconds: float, first: float, result: Any) -> Timing:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return Timing(
        seconds, max(first - seconds, 0), megabytes, [float(result[0]), *map(float, result[1])]
    )


def time_gradient(workload: str, contender: str) -> Timing | None:
    work, start = WORKLOADS[workload](), time.perf_counter()
    if (run := CONTENDERS[contender][1](work)) is None:
        return None
    result = run(1)
    first = time.perf_counter() - start
    once = min(clock(run, 1) for _ in range(REPEATS if first < 2 else 1))
    if once > 1:
        return timing(once, first, result)
    # The difference leaves out what a run does only once: fit compiles at each call.
    calls = 2
    while clock(run, 1 + calls) - once < max(0.15, 4 * once * (once < 0.15)):
        calls *= 2
    best = min(clock(run, 1 + calls) for _ in range(REPEATS))
    return timing((best - once) / calls, first, result)


def our_fit(start: list[float], epochs: int) -> Any:
    from tinygrad_xor import MLP, SGD, fit

    model = MLP(2, [3, 1], activation="sigmoid", output="sigmoid")
    for parameter, number in zip(model.parameters(), start, strict=True):
        parameter.data = number
    xs, ys, optimizer = (
        [row[:2] for row in XOR],
        [row[2] for row in XOR],
        SGD(model.parameters(), 0.1),
    )
    history = fit(model, xs, ys, loss="bce", optimizer=optimizer, epochs=epochs, reduction="sum")
    return history.loss[-1] / 4, [p.data for p in model.parameters()]


def measure(workload: str, contender: str) -> Timing | None:
    importlib.import_module(CONTENDERS[contender][0])
    if workload != WHOLE_FIT:
        return time_gradient(workload, contender)
    train = {"ours, compiled": our_fit, "NumPy by hand": by_hand.tutorial_loop}.get(contender)
    if train is None:
        return None
    best = min(clock(train, point(13), 1000) for _ in range(4 * REPEATS))  # compiling included
    return timing(best, best, train(point(13), 1000))


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    present = [name for name, (module, _) in CONTENDERS.items() if find_spec(module.split(".")[0])]
    for name in CONTENDERS.keys() - present:
        print(f"Skipped, as it is not installed: {name}")
    print("| Work | Contender | Per call | Speed against micrograd |", end=" ")
    print("Time against ours, compiled | Compiling | Peak memory |")
    print("|---|---|--:|--:|--:|--:|--:|")
    wanted = " ".join(sys.argv[1:])
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for workload in [name for name in [*WORKLOADS, WHOLE_FIT] if wanted in name]:
            found = {name: pool.submit(measure, workload, name).result() for name in present}
            ours, peer = found["ours, compiled"], found.get("micrograd")
            for name, result in found.items():
                if result is None:
                    continue
                pairs = zip(result.numbers, ours.numbers, strict=True)
                if not all(isclose(a, b, rel_tol=1e-9, abs_tol=1e-11) for a, b in pairs):
                    raise SystemExit(f"{name} computes other numbers than ours for {workload}")
                compiles = name in COMPILERS and workload != WHOLE_FIT
                cells = [
                    workload,
                    name,
                    duration(result.seconds),
                    f"{float(f'{peer.seconds / result.seconds:.3g}'):g}x" if peer else "",
                    f"{result.seconds / ours.seconds:.2f}",
                    duration(result.compile_seconds) if compiles else "",
                    f"{result.megabytes:.0f} MB",
                ]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
