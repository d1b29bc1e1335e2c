"""Time whole runs in a fresh process: imports, reading the data, tracing and loading included.

python benchmarks/whole_runs.py

Numba's cache is filled first, as it is on a machine that has used the back end once.
"""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

from speed import duration

EPOCHS, STEPS, LEAN_STEPS = 200, 1000, 100
sys.path.append(str(Path(__file__).parent.parent / "examples"))


def digits(who: str) -> str:
    """scikit-learn's default network and settings: 100 relus, and Adam on batches of 200."""
    from sklearn.datasets import load_digits

    xs, ys = load_digits(return_X_y=True)
    (xs, test_xs), (ys, test_ys) = (xs[:1500] / 16, xs[1500:] / 16), (ys[:1500], ys[1500:])
    if who == "scikit-learn":
        from sklearn.neural_network import MLPClassifier

        peer = MLPClassifier(max_iter=EPOCHS, n_iter_no_change=EPOCHS, random_state=0)
        return f"{peer.fit(xs, ys).score(test_xs, test_ys):.1%} right"
    from tinygrad_xor import MLP, fit

    model = MLP(64, [100, 10], activation="relu", seed=0)
    settings = {"lr": 1e-3, "epochs": EPOCHS, "batch_size": 200, "seed": 0, "scale": False}
    fit(model, xs, ys, loss="cross_entropy", backend=who, **settings)
    guesses = [scores.index(max(scores)) for scores in model.predict(test_xs)]
    return f"{(test_ys == guesses).mean():.1%} right"


def transformer(who: str) -> str:
    """The run of examples/gpt.py. The lean engine gets the first of the same words, and no Adam."""
    import gpt

    words = gpt.find_words()
    chosen, letters = random.Random(0).choices(words, k=STEPS), gpt.alphabet(words)
    if who == "lean":
        import transformer

        sys.setrecursionlimit(100_000)
        transformer.trainer(transformer.Lean, chosen)(LEAN_STEPS)
        return f"{LEAN_STEPS} steps, times {STEPS // LEAN_STEPS}"
    from tinygrad_xor import fit

    settings = {"lr": 0.005, "epochs": 1, "batch_size": 1, "seed": 0, "backend": who}
    history = fit(
        gpt.GPT(len(letters)), *gpt.tokenise(chosen, letters), loss=gpt.surprise, **settings
    )
    return f"loss {history.loss[0]:.4f}, on {history.backend}"


def in_a_process(job: str, who: str) -> tuple[float, str]:
    start = time.perf_counter()
    run = subprocess.run(
        [sys.executable, __file__, job, who], capture_output=True, text=True, check=True
    )
    return time.perf_counter() - start, run.stdout.strip()


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # at these sizes, more threads only slow the peer
    in_a_process("transformer", "numba")
    print("| Run | Contender | Time | Against the peer | Outcome |\n|---|---|--:|--:|---|")
    for job, contenders in (
        ("digits", ["scikit-learn", "auto"]),
        ("transformer", ["lean", "auto", "python"]),
    ):
        peer = 0.0
        for who in contenders:
            seconds, outcome = min(in_a_process(job, who) for _ in range(1 if who == "lean" else 3))
            seconds *= STEPS / LEAN_STEPS if who == "lean" else 1
            peer = peer or seconds
            print(f"| {job} | {who} | {duration(seconds)} | {peer / seconds:.3g}x | {outcome} |")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print({"digits": digits, "transformer": transformer}[sys.argv[1]](sys.argv[2]))
    else:
        main()
