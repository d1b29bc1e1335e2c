"""Every script in `examples/` runs, and prints what it should."""

import runpy
import sys

import matplotlib
import matplotlib.pyplot as plt
import pytest
from support import ROOT, within

from tinygrad_xor import fit

matplotlib.use("agg")

PRINTED = {
    "xor": ["XOR  not learned", "0 XOR 1 = 1   (output 1.0000)", "1 XOR 1 = 0   (output 0.0000)"],
    "tutorial_1_perceptrons": ["NAND       6     -0.2  -0.1   0.2        -0.2  -0.1   0.2"],
    "tutorial_2_fixed_biases": ["-0.059927  -0.059927", "2  0.576380  0.089727"],
    "tutorial_3_trained_biases": ["-0.104321  -0.104321", "2  0.582811  0.087024"],
    "tutorial_4_batch_matrices": ["0.573         0.557055             0.557055"],
    "tutorial_5_cross_entropy": ["0.062281730         0.062281730"],
    "moons": ["held-out accuracy: 9"],
    "digits": ["held-out accuracy: 9"],
    "gpt": ["3 words", "parameters", "Words that it made up"],
    "wine": ["tinygrad_xor   9", "MLPClassifier"],
    "scipy_minimize": ["minimum at [1. 1. 1.]"],
    "find_the_error": ["wrong gradient at x = [0.0, 0.0]", "confirmed"],
    "grade_an_engine": [
        "Fault in __mul__",
        "y = a * a;",
        "overwritten",
        "Fault in tanh",
        "chain rule",
    ],
}


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda s: s.stem)
def test_a_script(script, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text("Ada\nBob\nZoë\n", encoding="utf-8")
    arguments = ["words.txt", "--steps", "2", "--samples", "2"] if script.stem == "gpt" else []
    monkeypatch.setattr(sys, "argv", [str(script), *arguments])
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    printed = capsys.readouterr().out
    missing = [part for part in PRINTED[script.stem] if part not in printed]
    assert missing == [], printed
    if script.stem == "xor":
        written = {path.name for path in (tmp_path / "output" / "xor").iterdir()}
        assert written == {"network.svg", "boundary.png", "loss.png", "walkthrough.html"}


def test_the_transformer_compiles_once_for_each_length_and_matches_the_eager_run(traces):
    gpt = runpy.run_path(str(ROOT / "examples" / "gpt.py"))
    words = ["cat", "act", "at"]
    assert len(gpt["find_words"]()) > 1000
    letters = gpt["alphabet"](words)
    xs, ys = gpt["tokenise"](words, letters)
    runs = []
    for jit in False, True:  # one batch, so each of the 20 losses is that of one step
        model = gpt["GPT"](len(letters), width=4, heads=2)
        runs.append(fit(model, xs, ys, loss=gpt["word_loss"], epochs=20, jit=jit))
    eager, compiled = runs
    assert compiled.loss == within(eager.loss, 1e-9)
    assert eager.loss[-1] < eager.loss[0] / 2
    assert (len(traces), compiled.why_eager) == (2, "")
