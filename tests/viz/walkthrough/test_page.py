"""The walkthrough, in a real browser."""

import os
import re
import shutil

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright
from support import LABELS, as_shown, relatively

from tinygrad_xor import MLP, Value, dot, walkthrough

LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 667}


@pytest.fixture(scope="module")
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            reduced_motion="reduce"
        )
        page.trouble = []
        page.on("console", lambda message: page.trouble.append(message.text))
        page.on("pageerror", lambda error: page.trouble.append(error))
        page.on("request", lambda r: r.url.startswith("file:") or page.trouble.append(r.url))
        yield page


@pytest.fixture(scope="module")
def visit(tab, tmp_path_factory):
    def open_page(steps, size=LAPTOP):
        path = tmp_path_factory.mktemp("pages") / "steps.html"
        steps.write(path)
        tab.set_viewport_size(size)
        tab.goto(path.as_uri())
        return tab

    return open_page


@pytest.fixture(autouse=True)
def _no_console_error_and_no_network_request(tab):
    yield
    assert tab.trouble == []


def boxes(page):
    return page.eval_on_selector_all(
        ".node", "nodes => nodes.map(n => [...n.querySelectorAll('text')].map(t => t.textContent))"
    )


def gradients(page):
    found = [texts for texts in boxes(page) if len(texts) == 3 and texts[2]]
    return {name.split(" = ")[0]: float(grad[5:]) for name, _, grad in found}


def place(page):
    """Return where the first box is on the screen, and how wide."""
    box = page.locator(".node").first.bounding_box()
    return box["x"], box["y"], box["width"]


def neuron():
    x, w = Value(2, label="x"), Value(-0.3, label="w")
    h = (w * x).tanh()
    y = (h - 1) ** 2 + x * x
    h.label, y.label = "h", "y"
    return x, w, h, y


@pytest.fixture(scope="module")
def network():
    model = MLP(3, [4, 4, 1], seed=0)
    xs, ys = [[2, 3, -1], [3, -1, 0.5], [0.5, 1, 1], [1, 1, -1]], [1, -1, -1, 1]
    return walkthrough(sum((model(x) - y) ** 2 for x, y in zip(xs, ys)))


# Presses the right arrow to the end, and lists what is wrong at each step of the two passes.
EVERY_STEP = """() => {
  const one = (selector) => document.querySelector(selector);
  const isInside = (part, frame) => {
    const [a, b] = [part.getBoundingClientRect(), frame.getBoundingClientRect()];
    return a.width > 0 && a.left >= b.left && a.right <= b.right && a.top >= b.top
      && a.bottom <= b.bottom;
  };
  const faults = [];
  for (let step = 1; step < one("#slider").max; step++) {
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight", bubbles: true}));
    const [box, result] = [one(".node.lit"), [...one("#line").querySelectorAll("mark")].at(-1)];
    const text = box.querySelector(one("#phase").textContent === "Forward" ? ".value" : ".grad");
    const [a, b] = [box.getBoundingClientRect(), one("#overview").getBoundingClientRect()];
    const style = getComputedStyle(text);
    const checks = {
      "box in view": isInside(box, one("#graph")) && isInside(one("#graph"), document.body),
      "box uncovered": a.right <= b.left || a.top >= b.bottom
        || getComputedStyle(one("#overview")).visibility === "hidden",
      "legible": style.visibility === "visible"
        && parseFloat(style.fontSize) * text.getScreenCTM().a >= 12,
      "text in its box": isInside(text, box.querySelector("rect")),
      "box shows the result": text.textContent.endsWith(" " + result.textContent),
      "working in view": isInside(one("#line"), one("aside")),
      "both ends in view": !one(".edge.lit.followed") || isInside(one("#close"), one("aside")),
    };
    for (const name in checks) if (!checks[name]) faults.push(`${step}: ${name}`);
  }
  return [one("#count").textContent, faults];
}"""


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_every_step_of_a_network_is_in_view_and_legible(visit, network, size):
    assert visit(network, size).evaluate(EVERY_STEP) == ["372 / 373", []]


def test_stepping_to_the_end_shows_the_gradients_of_backward(visit):
    *_, y = nodes = neuron()
    page = visit(walkthrough(y))
    assert gradients(page) == {} and not any(node.grad for node in nodes)
    assert page.evaluate(EVERY_STEP) == ["16 / 17", []]
    y.backward()
    shown = gradients(page)
    assert [shown[node.label] for node in nodes] == relatively([node.grad for node in nodes], 1e-5)


def test_buttons_slider_and_keys_step_both_ways(visit):
    x = Value(3, label="x")
    page = visit(walkthrough(x * x))
    page.fill("#slider", "3")
    assert page.inner_text("#title") == "From v1 back to (left x)"
    assert page.get_attribute(".edge.lit", "data-edge") == "n1e0"
    page.click("#next")
    assert (gradients(page)["x"], page.get_attribute(".edge.lit", "data-edge")) == (6, "n1e1")
    page.click("#back")
    page.focus("#slider")
    page.keyboard.press("ArrowLeft")
    assert (page.inner_text("#count"), gradients(page)) == ("2 / 5", {"x": 0, "v1": 1})
    page.click("#forward")
    assert page.text_content("#phase") == "Forward"


def test_it_plays_by_itself_and_stops_at_the_end(visit):
    page = visit(walkthrough(Value(3) * 2))
    page.select_option("#speed", "fast")
    page.click("#backward")
    page.click("#play")
    expect(page.locator("#count")).to_have_text("4 / 4")
    assert page.inner_text("#play") == "Play"


def test_after_the_browsers_back_the_slider_and_the_page_agree(visit):
    page = visit(walkthrough(neuron()[-1]))
    page.fill("#slider", "7")
    visit(walkthrough(Value(1))).go_back()
    page.wait_for_function("document.getElementById('slider').value === '7'")
    expect(page.locator("#count")).to_have_text("7 / 17")


def test_choosing_a_node_shows_its_shares_and_a_nudge_moves_the_graph(visit):
    x = Value(3, label="x")
    page = visit(walkthrough(x * x))
    page.click(".node.input")
    assert page.locator("#shares li").all_inner_texts() == [
        f"step {step} from v1: 3 * 1 = 3" for step in (3, 4)
    ]
    page.click("#nudges button >> text=+0.01")
    assert page.locator("#outcome mark").all_inner_texts() == ["0.06", "0.0601"]
    assert [texts[1] for texts in boxes(page)] == ["= 3.01", "= 9.0601"]
    page.click("#shares button >> nth=1")
    assert (page.inner_text("#count"), boxes(page)[1][1]) == ("4 / 5", "= 9")
    page.press(".node.output", "Enter")
    assert page.inner_text("#formula dd") == "v1 = x * x = 3 * 3 = 9"


def test_mouse_keys_and_fingers_zoom_pan_and_fit(visit):
    page = visit(walkthrough(neuron()[-1]))
    x, y, width = fitted = place(page)
    page.mouse.move(x + 5, y + 5)
    page.mouse.down()
    page.mouse.move(x + 45, y + 25)
    page.mouse.up()
    assert place(page) == pytest.approx((x + 40, y + 20, width), abs=1)
    assert page.is_hidden("#chosen")  # a drag is no click
    page.mouse.wheel(0, -400)
    page.wait_for_selector("#overview")
    assert place(page)[2] == relatively(2 * width, 0.02)
    page.click("#fit")
    assert place(page) == fitted
    page.keyboard.press("Shift+ArrowLeft")
    assert place(page) == pytest.approx((x + 80, y, width), abs=1)
    page.keyboard.press("+")
    assert place(page)[2] == relatively(1.4 * width, 0.02)
    page.keyboard.press("0")

    screen = page.context.new_cdp_session(page)
    for kind, xs in ("touchStart", [300, 400]), ("touchMove", [300, 450]), ("touchEnd", []):
        points = [{"x": x, "y": 200, "id": i} for i, x in enumerate(xs)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert place(page)[2] == relatively(1.5 * width, 0.02)


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_the_graph_follows_the_colour_scheme_and_its_kinds_differ(visit, scheme):
    page = visit(walkthrough(neuron()[-1]))
    page.emulate_media(color_scheme=scheme)
    fills = "parts => [...new Set(parts.map(part => getComputedStyle(part).fill))]"
    papers, inks = (page.eval_on_selector_all(f".node {part}", fills) for part in ("rect", "text"))

    def are_dark(colours):
        return {max(map(int, re.findall(r"\d+", colour))) < 128 for colour in colours}

    assert len(papers) == 5 and are_dark(papers) == {scheme == "dark"}
    assert scheme == "light" or are_dark(inks) == {False}
    assert page.inner_text("#legend").split()[:4] == ["input", "weight", "target", "result"]


def test_without_scripts_the_finished_graph_shows_and_without_frames_a_line_does(tab):
    x = Value(3, label="x")
    cell = walkthrough(x * x)._repr_html_()
    tab.set_content(cell.replace('sandbox="allow-scripts"', 'sandbox=""'))
    frame = tab.frame_locator("iframe")
    expect(frame.locator(".input .grad")).to_be_in_viewport()
    assert frame.locator(".input .grad").text_content() == "grad 6"
    assert "Scripts are off" in frame.locator("body").inner_text()
    assert "trust this notebook" in tab.inner_text("body")
    tab.trouble[:] = [note for note in tab.trouble if "Blocked script" not in str(note)]


def test_a_cut_graph_still_ends_with_the_whole_gradients(visit):
    x = Value(1, label="x")
    page = visit(walkthrough(sum(x * 2 for _ in range(500)), max_nodes=12))
    page.keyboard.press("End")
    assert gradients(page)["x"] == 1000 and "of 1,001 nodes" in page.inner_text("#left-out")
    expect(page.locator("#left-out")).to_be_in_viewport()


def test_an_infinite_slope_stops_the_walk_with_its_reason(visit):
    page = visit(walkthrough(Value(0).sqrt()))
    page.keyboard.press("End")
    assert "sqrt(0.0) has no finite slope" in page.inner_text("#note")
    assert page.text_content(".node.lit .title") == "v1 = sqrt(x1)"


def test_two_pages_in_a_notebook_step_independently(tab):
    tab.set_content(walkthrough(neuron()[-1])._repr_html_() * 2)
    first, second = tab.frame_locator("iframe >> nth=0"), tab.frame_locator("iframe >> nth=1")
    first.locator("#next").click()
    assert [frame.locator("#count").inner_text() for frame in (first, second)] == [
        "1 / 17",
        "0 / 17",
    ]


@settings(max_examples=3)  # many labels to a page, since loading one takes the time
@given(st.lists(st.text(min_size=1), min_size=30, max_size=40, unique=True))
@example(LABELS)
def test_any_label_stays_text(visit, labels):
    leaves = [Value(1, label=label) for label in labels]
    page = visit(walkthrough(dot(leaves, [2] * len(leaves))))
    shown = {texts[0][:35] for texts in boxes(page)}  # a box has room for no more
    assert {as_shown(label)[:35] for label in labels} <= shown
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    assert as_shown(labels[-1]) in page.text_content("#title")
    assert page.locator("#injected").count() == 0


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.html"):
        walkthrough(Value(1)).write(tmp_path / "steps.svg")
