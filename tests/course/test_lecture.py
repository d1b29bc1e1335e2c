"""The lecture runs in a real kernel, and its walkthrough works in the exported page."""

import os
import re
import shutil

import nbclient
import nbconvert
import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright
from support import ROOT


@pytest.fixture(scope="module")
def lecture():
    notebook = nbformat.read(ROOT / "examples" / "lecture.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "store it without outputs"
    return nbclient.execute(notebook, cwd=str(ROOT))


def test_the_lecture_shows_what_its_text_says(lecture):
    outputs = [output for cell in lecture.cells for output in cell.get("outputs", [])]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert "predicted -1.6921, measured -1.6921" in printed
    assert re.findall(r"XOR \d = (.*)", printed) == ["0.00", "1.00", "1.00", "0.00"]
    assert float(re.search(r"the loss goes from 2.7 to (.*)\.", printed)[1]) > 1e6
    sigmoid, tanh = map(float, re.findall(r"(\S+) in the first layer", printed))
    assert sigmoid < 1e-5 and tanh > 1e-2
    kinds = [kind for output in outputs for kind in output.get("data", {})]
    assert (kinds.count("image/svg+xml"), kinds.count("image/png")) == (2, 5)


def test_the_walkthrough_steps_in_the_exported_page(lecture, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not installed")
    html, _ = nbconvert.HTMLExporter().from_notebook_node(lecture)
    (path := tmp_path / "lecture.html").write_text(html, encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(offline=True, reduced_motion="reduce")
        page.goto(path.as_uri())
        steps = page.get_by_title("Backpropagation, step by step").content_frame
        steps.get_by_role("button", name="Next").click()
        expect(steps.get_by_role("heading", level=1)).to_contain_text("v1")
        steps.get_by_role("slider").press("End")
        expect(steps.get_by_text("grad -1.69")).to_be_visible()
