"""Every script in `examples/` runs, and prints what it should."""

import runpy

import matplotlib
import matplotlib.pyplot as plt
import pytest
from support import ROOT

matplotlib.use("agg")

PRINTED = {
    "xor": ["XOR  not learned", "0 XOR 1 = 1   (output 1.0000)", "1 XOR 1 = 0   (output 0.0000)"],
    "tutorial_1_perceptrons": ["NAND       6     -0.2  -0.1   0.2        -0.2  -0.1   0.2"],
    "tutorial_2_fixed_biases": ["-0.059927  -0.059927", "2  0.576380  0.089727"],
    "tutorial_3_trained_biases": ["-0.104321  -0.104321", "2  0.582811  0.087024"],
    "tutorial_4_batch_matrices": ["0.573         0.557055             0.557055"],
    "tutorial_5_cross_entropy": ["0.062281730         0.062281730"],
    "moons": ["held-out accuracy: 9"],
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
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    printed = capsys.readouterr().out
    assert [part for part in PRINTED[script.stem] if part not in printed] == [], printed
    if script.stem == "xor":
        written = {path.name for path in (tmp_path / "output" / "xor").iterdir()}
        assert written == {"network.svg", "boundary.png", "loss.png", "walkthrough.html"}
