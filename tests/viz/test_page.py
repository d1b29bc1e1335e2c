"""The walkthrough, in a real browser."""

import os
import shutil

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright
from support import LABELS, as_shown, relatively

from tinygrad_xor import Value, dot, walkthrough


@pytest.fixture(scope="module")
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.trouble = []
        page.on("console", lambda message: page.trouble.append(message.text))
        page.on("pageerror", lambda error: page.trouble.append(error))
        page.on("request", lambda r: r.url.startswith("file:") or page.trouble.append(r.url))
        yield page


@pytest.fixture(scope="module")
def visit(tab, tmp_path_factory):
    def open_page(steps):
        path = tmp_path_factory.mktemp("pages") / "steps.html"
        steps.write(path)
        tab.goto(path.as_uri())
        return tab

    return open_page


@pytest.fixture(autouse=True)
def _no_console_error_and_no_network_request(tab):
    yield
    assert tab.trouble == []


def boxes(page):
    found = page.eval_on_selector_all(
        ".node", "nodes => nodes.map(n => [...n.querySelectorAll('text')].map(t => t.textContent))"
    )
    return [texts for texts in found if len(texts) == 3]


def gradients(page):
    return {name.split(" = ")[0]: float(grad[5:]) for name, _, grad in boxes(page) if grad}


def neuron():
    x, w = Value(2, label="x"), Value(-0.3, label="w")
    h = (w * x).tanh()
    y = (h - 1) ** 2 + x * x
    h.label, y.label = "h", "y"
    return x, w, h, y


def test_stepping_to_the_end_shows_the_gradients_of_backward(visit):
    *_, y = nodes = neuron()
    page = visit(walkthrough(y))
    assert gradients(page) == {} and not any(node.grad for node in nodes)
    phases = []
    for _ in range(int(page.get_attribute("#slider", "max"))):
        page.keyboard.press("ArrowRight")
        phases.append(page.inner_text("#phase"))
    assert phases == ["Forward"] * 6 + ["Backward"] * 10 + ["Done"]
    y.backward()
    shown = gradients(page)
    assert [shown[node.label] for node in nodes] == relatively([node.grad for node in nodes], 1e-5)


def test_buttons_slider_and_keys_step_both_ways(visit):
    x = Value(3, label="x")
    page = visit(walkthrough(x * x))
    page.fill("#slider", "3")
    assert page.inner_text("#line") == "x.grad += dv1/dx * v1.grad = 3 * 1, so x.grad = 3"
    assert page.get_attribute(".edge.lit", "id") == "n1e0"
    page.click("#next")
    assert (gradients(page)["x"], page.get_attribute(".edge.lit", "id")) == (6, "n1e1")
    page.click("#back")
    page.focus("#slider")
    page.keyboard.press("ArrowLeft")
    assert (page.inner_text("#count"), gradients(page)) == ("2 / 5", {"x": 0, "v1": 1})


def test_a_cut_graph_still_ends_with_the_whole_gradients(visit):
    x = Value(1, label="x")
    page = visit(walkthrough(sum(x * 2 for _ in range(500)), max_nodes=12))
    page.keyboard.press("End")
    assert gradients(page)["x"] == 1000


def test_an_infinite_slope_stops_the_walk_with_its_reason(visit):
    page = visit(walkthrough(Value(0).sqrt()))
    page.keyboard.press("End")
    assert "sqrt(0.0) has no finite slope" in page.inner_text("#line")


def test_two_pages_in_a_notebook_step_independently(tab):
    tab.set_content(walkthrough(neuron()[-1])._repr_html_() * 2)
    first, second = tab.frame_locator("iframe >> nth=0"), tab.frame_locator("iframe >> nth=1")
    first.locator("#next").click()
    assert [frame.locator("#count").inner_text() for frame in (first, second)] == [
        "1 / 17",
        "0 / 17",
    ]


@settings(max_examples=10)
@given(st.lists(st.text(min_size=1), min_size=1, max_size=8, unique=True))
@example(LABELS)
def test_any_label_stays_text(visit, labels):
    leaves = [Value(1, label=label) for label in labels]
    page = visit(walkthrough(dot(leaves, [2] * len(leaves))))
    shown = [name.replace("\xa0", " ") for name, _, _ in boxes(page)]
    assert {as_shown(label).replace("\xa0", " ") for label in labels} <= set(shown)
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    assert page.text_content("#line").startswith(f"{as_shown(labels[-1])}.grad +=")
    assert page.locator("#injected").count() == 0


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.html"):
        walkthrough(Value(1)).write(tmp_path / "steps.svg")
