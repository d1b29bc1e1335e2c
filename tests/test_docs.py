"""Every example in the manual runs and prints what it says."""

import doctest
import importlib.metadata
import re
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


def test_micrograds_own_readme_example_runs_with_only_its_import_changed(capsys):
    [(_, code), *_] = blocks(importlib.metadata.metadata("micrograd").json["description"])
    exec(code.replace("from micrograd", "from tinygrad_xor"), scope := {})
    assert scope["Value"] is tinygrad_xor.Value
    assert capsys.readouterr().out.split() == ["24.7041", "138.8338", "645.5773"]


def test_the_benchmarks_contenders_compute_the_same_numbers(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    for script, name in ("eager", "Beale's function"), ("training", "XOR, 2-4-1"):
        contenders = importlib.import_module(script).ROWS[name].contenders
        quick = [who for who in contenders if not re.search("Numba|PyTorch|JAX", who)]
        ours, *others = [contenders[who]()(3) for who in quick]
        assert ours and others == [pytest.approx(ours)] * (len(quick) - 1) != []


def test_importing_and_training_load_no_dependency():
    code = (
        "import sys; before = set(sys.modules); import tinygrad_xor as tx;"
        "tx.fit(tx.MLP(1, [1]), [1], [1]);"
        "loaded = {name.split('.')[0] for name in set(sys.modules) - before if name[0] != '_'};"
        "print(*loaded - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "tinygrad_xor"
    ]
