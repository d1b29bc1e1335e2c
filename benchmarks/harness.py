"""What all the benchmarks share: run each contender in a process of its own, and print a table.

    python benchmarks/NAME.py [part of a row's name]

A contender is a function that prepares the work and returns `run(n)`, which does it n times and
returns some numbers. All contenders in a row must return the same numbers. Each imports what it
needs by itself, and is skipped if that is not installed.
"""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Run = Callable[[int], Iterable[float]]
Contender = Callable[[], Run]


def clock(f: Callable[..., Any], *args: Any) -> float:
    start = time.perf_counter()
    f(*args)
    return time.perf_counter() - start


def one_more(run: Run) -> float:
    """Time one more repeat, which leaves out what a run does only once, such as compiling."""
    once, repeats = one_run(run), 1
    enough = min(max(0.2, 2 * once), 1.0)
    while run(1 + repeats) is not None and clock(run, 1 + repeats) - once < enough:
        repeats *= 3  # the first of those two calls lets JAX compile for this length
    return (min(clock(run, 1 + repeats) for _ in range(5 if once < 0.5 else 2)) - once) / repeats


def one_run(run: Run) -> float:
    """Time a whole run, tracing included, in a process that has loaded its libraries."""
    first = clock(run, 1)
    return min(first, *[clock(run, 1) for _ in range(max(1, min(15, int(2 / first))))])


def whole_process(run: Run) -> float:
    """Stands for timing the whole process from outside, with its imports and one run."""
    return math.nan


class Row(NamedTuple):
    """One piece of work. The ratios are to the first contender."""

    contenders: dict[str, Contender]
    timing: Callable[[Run], float] = one_more
    tolerance: float = 1e-9  # on the numbers that the contenders return
    steps: float = 1  # the time is divided by this, as for the steps of an epoch


def repeated(f: Callable[[], Any], numbers: Callable[[Any], Iterable[float]] = list) -> Run:
    """Make a `run` from a function that does the work once. `numbers` unpacks its last result."""

    def run(n: int) -> Iterable[float]:
        for _ in range(n):
            result = f()
        return numbers(result)

    return run


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{_short(seconds * scale)} {unit}"


def main(rows: dict[str, Row]) -> None:
    """Print each contender's time, and in brackets how many times the first one's it is."""
    if sys.argv[1:2] == ["--measure"]:
        return _measure(rows[sys.argv[2]], sys.argv[3])
    rows = {name: row for name, row in rows.items() if " ".join(sys.argv[1:]) in name}
    columns = list(dict.fromkeys(who for row in rows.values() for who in row.contenders))
    print(f"| Work | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, row in rows.items():
        found = {who: result for who in row.contenders if (result := _in_a_process(name, row, who))}
        cells: dict[str, str] = {}
        for who, (seconds, numbers) in found.items():
            first, expected = next(iter(found.values()))
            for a, b in zip(numbers, expected, strict=True):
                if not math.isclose(a, b, rel_tol=row.tolerance, abs_tol=row.tolerance / 100):
                    raise SystemExit(f"{name}: {who} computes {a}, and not {b}")
            ratio = f" ({_short(seconds / first)}x)" if cells else ""
            cells[who] = duration(seconds / row.steps) + ratio
        print(f"| {name} | {' | '.join(cells.get(who, '') for who in columns)} |", flush=True)


def _in_a_process(name: str, row: Row, who: str) -> tuple[float, list[float]] | None:
    command = [sys.executable, sys.argv[0], "--measure", name, who]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # at these sizes, more only slow the peers
    results = []
    for _ in range(3 if row.timing is whole_process else 1):
        start = time.perf_counter()
        output = subprocess.check_output(command, env=environment, text=True)
        whole = time.perf_counter() - start
        if (result := json.loads(output.splitlines()[-1])) is None:
            return None
        results.append((whole if row.timing is whole_process else result[0], result[1]))
    return min(results)


def _measure(row: Row, who: str) -> None:
    sys.setrecursionlimit(100_000)  # or micrograd cannot add up 1,000 terms
    try:
        run = row.contenders[who]()
    except ImportError as error:
        print(f"{who} is skipped: {error}", file=sys.stderr)
        return print("null")
    numbers = list(map(float, run(3 if row.timing is one_more else 1)))
    print(json.dumps([row.timing(run), numbers]))


def _short(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"
