"""The lecture runs in a real kernel, and shows what its text says. Its exercises can be done."""

import inspect
import os
import re
import shutil

import nbclient
import nbconvert
import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright
from support import ROOT

from tinygrad_xor import micro

LECTURE = ROOT / "examples" / "lecture.ipynb"


def cell_with(text, cells):
    [cell] = [cell for cell in cells if text in cell.source]
    return cell


def solve_exercises(cells):
    """Return the code that a student would run for each exercise, under its number."""
    code = [cell for cell in cells if cell.cell_type == "code"]

    def edited(old, new):
        return cell_with(old, code).source.replace(old, new)

    # The first exercise spoils `train`, so it goes after the second.
    return {
        2: "print([train(0.12, epochs=150, seed=seed)[1][-1] < 0.01 for seed in (0, 1)])",
        1: edited("model.zero_grad()", "").replace("tx.plot_loss(losses);", "print(losses[-1])"),
        3: "print(gradient_sizes(Value.relu)[0])",
        4: edited("square + h", "square * h")
        + "\n(backward_by_hand([y, square, h]), backward_by_hand([y, square, h], add_up=False),"
        + " backward_by_hand([y, h, square]))",
    }


@pytest.fixture(scope="module")
def session():
    """Run the lecture and then the exercises, all in one kernel."""
    notebook = nbformat.read(LECTURE, as_version=4)
    for number, code in solve_exercises(notebook.cells).items():
        notebook.cells.append(nbformat.v4.new_code_cell(code, id=f"exercise-{number}"))
    return nbclient.execute(notebook, cwd=str(ROOT))


@pytest.fixture
def lecture(session):
    return [cell for cell in session.cells if not cell.id.startswith("exercise")]


@pytest.fixture
def exercise(session):
    return lambda number: next(cell for cell in session.cells if cell.id == f"exercise-{number}")


def printed(cell):
    return "".join(output.text for output in cell.outputs if output.get("name") == "stdout")


def result(cell):
    return cell.outputs[-1].data["text/plain"]


def test_it_is_stored_without_outputs():
    assert not any(cell.get("outputs") for cell in nbformat.read(LECTURE, as_version=4).cells)


def test_nudges_agree_with_the_gradients(lecture):
    assert printed(cell_with("moved / nudge", lecture)) == "predicted -1.6921, measured -1.6921\n"
    assert "114.00 times" in printed(cell_with("nudged_y", lecture))


@pytest.mark.parametrize(
    ("call", "gradient"),
    [
        ("backward_by_hand([y, square, h])", 4 * 3**3 + 2 * 3),
        ("backward_by_hand([y, square, h], add_up=False)", 108),
        ("backward_by_hand([y, h, square])", 6),
        ("backward_by_hand([y, h, square, h])", 120),
    ],
    ids=["right", "overwritten", "too early", "two turns"],
)
def test_each_pass_by_hand_gives_the_gradient_in_the_text(lecture, call, gradient):
    assert float(result(cell_with(call, lecture))) == gradient
    prose = " ".join(cell.source for cell in lecture if cell.cell_type == "markdown")
    assert re.search(rf"(`x` got|`x` gets|=) {gradient}\b", prose)


def test_the_youngest_node_goes_first(lecture):
    assert result(cell_with("youngest_first", lecture)) == "['y', 'square', 'h', 'x']"


def test_it_shows_the_real_backward_and_quotes_only_what_is_in_it(lecture):
    source = inspect.getsource(micro.Value.backward)
    assert source in printed(cell_with("getsource(Value.backward)", lecture))
    quotes = re.findall(r"`(.+?)`", cell_with("It does three things", lecture).source)
    assert "source.grad += slope * node.grad" in quotes
    assert [quote for quote in quotes if quote.removesuffix("()") not in source] == []


def test_a_second_backward_adds_to_the_leaves_alone(lecture):
    assert printed(cell_with("After two calls", lecture)).splitlines() == [
        "After one call, h.grad is 19 and x.grad is 114.",
        "After two calls, h.grad is 19 and x.grad is 228.",
    ]


def test_it_learns_xor(lecture):
    outputs = re.findall(r"XOR \d = (.*)", printed(cell_with("def train", lecture)))
    assert outputs == ["0.00", "1.00", "1.00", "0.00"]


def test_too_high_a_rate_is_explained_before_it_overflows(lecture):
    assert printed(cell_with("train(rate=0.2)", lecture)).startswith("Rate 0.2 is too high")


def test_gradients_vanish_through_sigmoids_but_not_through_tanh(lecture):
    text = printed(cell_with("def gradient_sizes", lecture))
    sigmoid, tanh = map(float, re.findall(r"(\S+) in the first layer", text))
    assert sigmoid < 1e-5 and tanh > 1e-2


def test_every_picture_shows_and_nothing_warns(lecture):
    outputs = [output for cell in lecture for output in cell.get("outputs", [])]
    kinds = [kind for output in outputs for kind in output.get("data", {})]
    assert (kinds.count("image/svg+xml"), kinds.count("image/png")) == (3, 5)
    # matplotlib says this once on a new machine, if listing its fonts is slow.
    errors = [output.text for output in outputs if output.get("name") == "stderr"]
    assert [text for text in errors if "font cache" not in text] == []


def test_without_zero_grad_the_loss_stays_high(exercise):
    assert float(printed(exercise(1)).split()[-1]) > 0.01


def test_the_highest_rate_depends_on_the_seed(exercise):
    message, learned = printed(exercise(2)).splitlines()
    assert message.startswith("Rate 0.12 is too high")
    assert learned == "[False, True]"


def test_relu_gradients_shrink_but_can_be_drawn_on_a_log_scale(exercise):
    assert 0 < float(printed(exercise(3))) < 1e-2


def test_the_three_passes_differ_for_a_product_too(exercise):
    assert result(exercise(4)) == "(1458.0, 972.0, 486.0)"  # the slope of x ** 6 at 3 is 1458


def test_the_walkthrough_steps_in_the_exported_page(lecture, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not installed")
    notebook = nbformat.v4.new_notebook(cells=[cell_with("tx.walkthrough", lecture)])
    html, _ = nbconvert.HTMLExporter().from_notebook_node(notebook)
    path = tmp_path / "lecture.html"
    path.write_text(html, encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(offline=True, reduced_motion="reduce")
        page.goto(path.as_uri())
        steps = page.get_by_title("Backpropagation, step by step").content_frame
        steps.get_by_role("button", name="Next").click()
        expect(steps.get_by_role("heading", level=1)).to_contain_text("product")
        steps.get_by_role("slider").press("End")
        expect(steps.get_by_text("grad -1.69")).to_be_visible()
