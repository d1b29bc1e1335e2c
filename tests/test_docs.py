"""Every example in the manual, and every script, runs and prints what it says."""

import doctest
import importlib.metadata
import re
import runpy
import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import pytest
from support import ROOT

import tinygrad_xor

matplotlib.use("agg")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def blocks(text):
    return re.findall(r"^```(python|pycon)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_of_a_page(page):
    if page.name == "pytorch.md":
        pytest.importorskip("torch")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    scope = {}
    for language, code in blocks(page.read_text()):
        if language == "python":
            exec(code, scope)
            for name in re.findall(r"^def (test_\w+)", code, re.MULTILINE):
                scope[name]()
            continue
        code = re.sub(r"\n\n(?!>>>)", "\n<BLANKLINE>\n", code)
        test = doctest.DocTestParser().get_doctest(code, scope, page.name, str(page), 0)
        assert runner.run(test, clear_globs=False).failed == 0
        scope = test.globs


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]+)', page.read_text()):
            assert (page.parent / link).exists(), (page.name, link)


def test_the_reference_has_every_public_name():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "reference.md").read_text()))
    assert set(tinygrad_xor.__all__) - words == set()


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
def test_a_script(script, capsys, tmp_path):
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert [part for part in PRINTED[script.stem] if part not in printed] == [], printed
    if script.stem == "xor":
        written = {path.name for path in (tmp_path / "output" / "xor").iterdir()}
        assert written == {"network.svg", "boundary.png", "loss.png", "walkthrough.html"}


def test_micrograds_own_readme_example_runs_with_only_its_import_changed(capsys):
    [(_, code), *_] = blocks(importlib.metadata.metadata("micrograd").json["description"])
    exec(code.replace("from micrograd", "from tinygrad_xor"), scope := {})
    assert scope["Value"] is tinygrad_xor.Value
    assert capsys.readouterr().out.split() == ["24.7041", "138.8338", "645.5773"]


def test_the_benchmarks_hand_derivations_agree_with_the_engine(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import contenders
    from workloads import WORKLOADS

    for name in "small: Beale", "XOR step, 2-3-1", "step: 2-4-1, 10 points":
        value, gradient = contenders.python_by_hand(WORKLOADS[name]())(1)
        for ours in contenders.ours_eager, contenders.ours_compiled:
            assert ours(WORKLOADS[name]())(1) == (pytest.approx(value), pytest.approx(gradient))


def test_importing_and_training_load_no_dependency():
    code = (
        "import sys; before = set(sys.modules); import tinygrad_xor as tx;"
        "tx.fit(tx.MLP(1, [1]), [1], [1]);"
        "loaded = {name.split('.')[0] for name in set(sys.modules) - before};"
        "print(*loaded - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "tinygrad_xor"
    ]
