"""The walkthrough, in a real browser."""

import math
import os
import re
import shutil
from itertools import pairwise, product
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright
from support import LABELS, as_shown, network_loss, relatively, set_weights

from tinygrad_xor import MLP, Value, cross_entropy, dot, walkthrough

LAPTOP = {"width": 1280, "height": 720}
PHONE, SHORT_PHONE = {"width": 390, "height": 720}, {"width": 375, "height": 553}
EVERY_STEP = Path(__file__).with_name("every_step.js").read_text()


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
    tab.trouble.clear()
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


def panel(page):
    return " ".join(page.inner_text("aside").split())


def box(page, title):
    return page.locator(".node", has=page.get_by_text(title, exact=True)).first


def button(page, name):
    return page.get_by_role("button", name=name).first


def lit_edges(page):
    """Name the two boxes that each thick edge joins on the screen."""
    return sorted(map(tuple, page.evaluate(LIT_EDGES)))


LIT_EDGES = """() => [...document.querySelectorAll("#graph path")]
  .filter((path) => parseFloat(getComputedStyle(path).strokeWidth) > 2.5)
  .map((path) => [0, path.getTotalLength() - 7].map((length) => {
    const { x, y } = path.getPointAtLength(length).matrixTransform(path.getScreenCTM());
    const touches = ({ left, right, top, bottom }) =>
      x > left - 3 && x < right + 3 && y > top && y < bottom;
    const isEnd = (box) => touches(box.querySelector("rect").getBoundingClientRect());
    return [...document.querySelectorAll(".node")].find(isEnd).querySelector("text").textContent;
  }))"""


@pytest.fixture(scope="module")
def network():
    return walkthrough(network_loss()[1])


@pytest.mark.parametrize("size", [PHONE, SHORT_PHONE], ids=["390x720", "375x553"])
def test_every_step_of_a_network_is_in_view_and_legible_on_a_phone(visit, network, size):
    assert visit(network, size).evaluate(EVERY_STEP) == ["372 / 373", []]


@pytest.mark.parametrize("size", [LAPTOP, SHORT_PHONE], ids=["laptop", "phone"])
def test_a_classifier_shows_scores_probabilities_their_log_and_p_minus_target(visit, size):
    model = set_weights(MLP(1, [3]), [0, 0, math.log(3), 0, math.log(4), 0])
    page = visit(walkthrough(cross_entropy(model([1]), 2)), size)
    assert "class 2" in box(page, "target").text_content()
    page.fill("#slider", "4")
    assert re.search(
        r"= \[0, 1.09861, 1.38629\] .* = \[0.125, 0.375, 0.5\] .* "
        r"= -log\(p\[2\]\) = -log\(0.5\) = 0.693147 p is the probability",
        panel(page),
    )
    page.fill("#slider", "8")
    assert "p - target = p[2] - 1 = 0.5 - 1 = -0.5" in panel(page)
    page.fill("#slider", "0")
    assert page.evaluate(EVERY_STEP) == ["14 / 15", []]


def test_stepping_to_the_end_shows_the_gradients_of_backward(visit):
    *_, y = nodes = neuron()
    page = visit(walkthrough(y))
    assert gradients(page) == {} and not any(node.grad for node in nodes)
    assert page.evaluate(EVERY_STEP) == ["16 / 17", []]
    y.backward()
    shown = gradients(page)
    assert [shown[node.label] for node in nodes] == relatively([node.grad for node in nodes], 1e-5)


def test_buttons_slider_and_keys_step_both_ways(visit):
    page = visit(walkthrough(Value(3, label="a") * Value(5, label="b")))
    page.fill("#slider", "3")
    assert "From v1 back to a" in panel(page) and lit_edges(page) == [("a", "v1 = a * b")]
    button(page, "Next").click()
    assert gradients(page) == {"a": 5, "b": 3, "v1": 1} and lit_edges(page) == [("b", "v1 = a * b")]
    button(page, "Back").click()
    page.focus("#slider")
    page.keyboard.press("ArrowLeft")
    assert "2 / 5" in panel(page) and gradients(page) == {"a": 0, "b": 0, "v1": 1}
    button(page, "Forward").click()
    assert "Work out v1" in panel(page)


def test_space_plays_whatever_has_the_focus_and_enter_presses(visit):
    page = visit(walkthrough(neuron()[-1]))
    page.select_option("#speed", "slow")
    page.keyboard.press("Tab")
    for step, control in enumerate(["#next", "#follow", "#play", ".node >> nth=0"], 1):
        page.focus(control)
        page.keyboard.press("Space")
        assert page.inner_text("#play") == "Pause"
        page.keyboard.press("Space")
        assert page.inner_text("#play") == "Play" and f"{step} / 17" in panel(page)
    assert page.is_checked("#follow")
    page.press("#follow", "Enter")
    assert not page.is_checked("#follow")
    page.keyboard.press("Home")
    listed = set(page.locator("#help kbd").all_inner_texts())
    assert {"Home", "End", "Tab", "Enter", "Escape", "Space"} <= listed


def test_the_list_of_keys_fits_in_a_notebooks_frame(visit):
    page = visit(walkthrough(neuron()[-1]), {"width": 860, "height": 600})
    for part in "#note", "#help":
        expect(page.locator(part)).to_be_in_viewport(ratio=1)


def test_the_keyboard_alone_steps_chooses_nudges_and_comes_back(visit):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.textContent")

    page = visit(walkthrough(neuron()[-1]))
    assert press("Tab", "Tab", "Tab", "Enter").startswith("Next") and "1 / 17" in panel(page)
    assert press(*["Tab"] * 10).startswith("x= 2")  # past the timeline and the zoom, to a box
    assert press("Enter") == "x" and "at the end x.grad = " in panel(page)
    assert press("Tab", "Tab", "Enter") == "-0.1" and "in fact" in panel(page)
    assert press("Escape").startswith("x= 2") and "1 / 17" in panel(page)


def test_choosing_a_weight_lights_its_paths_and_names_their_factors(visit):
    model = set_weights(MLP(2, [2, 1]), [0.5, 0, 0, 1, 1, 0, 3, 1, 0])
    loss = (model([2, 1]) - 1) ** 2
    loss.label = "loss"
    page = visit(walkthrough(loss))
    box(page, "w0").click()
    chain = ["w0", "sum", "tanh", "sum", "v1 = L1.N0.sum - target", "loss = v1 ** 2"]
    assert lit_edges(page) == sorted(pairwise(chain))
    expect(box(page, "w0")).to_be_in_viewport(ratio=1)
    assert page.locator("#overview .lit").count() == len(chain)  # it is too long to be read whole
    h, error = math.tanh(1), 3 * math.tanh(1) + math.tanh(3) - 1
    factors = page.locator("#paths").get_by_role("button")
    assert [" ".join(text.split()) for text in factors.all_inner_texts()] == [
        "dL0.N0.sum/dL0.N0.w0 x0 = 2",
        f"dL0.N0.out/dL0.N0.sum 1 - tanh(L0.N0.sum) ** 2 = {1 - h * h:g}",
        "dL1.N0.sum/dL0.N0.out L1.N0.w0 = 3",
        "dv1/dL1.N0.sum 1",
        f"dloss/dv1 2 * v1 = {2 * error:g}",
    ]
    assert f"= {2 * (1 - h * h) * 3 * 2 * error:g} dL0.N0.sum/" in panel(page)
    factors.nth(2).click()
    assert panel(page).startswith("L1.N0.sum") and lit_edges(page) == sorted(pairwise(chain[3:]))


def text_height(box):
    """Return how many pixels high the value in a box is on the screen, or 0 if it is hidden."""
    return box.locator(".value").evaluate(
        """(text) => {
          const { visibility, fontSize } = getComputedStyle(text);
          return visibility === "visible" ? parseFloat(fontSize) * text.getScreenCTM().a : 0;
        }"""
    )


def test_choosing_a_networks_input_lights_its_paths_and_opening_one_lights_that_alone(visit):
    model = set_weights(MLP(1, [2, 1], activation="relu"), [2, 0, 3, 0, 5, 7, 0])
    page = visit(walkthrough(model([1])))
    box(page, "x0").click()
    one_path = [("relu", "sum"), ("sum", "relu"), ("x0", "sum")]
    assert lit_edges(page) == sorted(2 * one_path)
    assert "sum 21 + 10 = 31" in panel(page) and "As a Value, it would get 31" in panel(page)

    def lit_sums():
        return page.locator(".node.source", has_text="sum").locator(".value").all_text_contents()

    page.keyboard.press("End")
    box(page, "x0").click()
    for line, sums in ("3 * 1 * 7 = 21", ["= 3", "= 31"]), ("2 * 1 * 5 = 10", ["= 2", "= 31"]):
        page.get_by_text(line).click()
        assert lit_edges(page) == one_path and lit_sums() == sums
        assert page.locator("details[open]").count() == 1
    page.get_by_text(line).click()
    assert lit_edges(page) == sorted(2 * one_path)


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_weight_chosen_in_a_row_stays_legible_there_and_its_rows_add_up(visit, network, size):
    model, loss = network_loss()
    loss.backward()
    page = visit(network, size)
    weight = page.locator(".node.weight").nth(3 * 41)  # the first of row 3
    weight.dispatch_event("click")
    expect(weight).to_be_in_viewport(ratio=1)
    assert text_height(weight) >= 11 and page.inner_text("#name") == "L0.N0.w0"

    shares = [" ".join(text.split()) for text in page.locator("#shares li").all_inner_texts()]
    assert [share[:5] for share in shares] == ["row 3", "row 2", "row 1", "row 0"]
    total = sum(float(share.split(" = ")[-1]) for share in shares)
    assert total == relatively(model.parameters()[0].grad, 1e-4)
    assert page.inner_text("#total mark") == f"{model.parameters()[0].grad:g}"

    lines = page.locator("summary").all_inner_texts()
    assert len(lines) == 8
    for line in lines:
        factors, result = line.split(": ")[1].split(" = ")
        assert f"{eval(factors):zg}" == result

    page.click("#dismiss")
    expect(weight).to_be_in_viewport(ratio=1)
    assert text_height(weight) >= 11


def test_a_small_graph_opens_legibly_on_a_phone(visit):
    x, w = Value(2, label="x"), Value(-0.5, label="w")
    page = visit(walkthrough((w * x).tanh()), PHONE)
    for name in "x", "w":
        expect(box(page, name)).to_be_in_viewport(ratio=1)
        assert text_height(box(page, name)) >= 11


def test_a_large_network_opens_as_a_map_and_ends_with_gradients_that_can_be_read(visit, network):
    page = visit(network)
    for sign in "L0, row 0", "L2, row 3":
        expect(page.locator(".sign", has_text=sign)).to_be_in_viewport(ratio=1)
    page.keyboard.press("End")
    expect(box(page, "w0")).to_be_in_viewport(ratio=1)
    assert text_height(box(page, "w0")) >= 11


def test_halfway_back_a_box_agrees_with_so_far_and_the_paths_with_the_end(visit):
    w = Value(3, label="w")
    page = visit(walkthrough(w * w * 5))
    page.fill("#slider", "5")
    box(page, "w").click()
    assert gradients(page)["w"] == 15
    assert "so far w.grad = 15 at the end w.grad = 30" in panel(page)
    assert "3 * 5 = 15" in panel(page) and "sum 15 + 15 = 30" in panel(page)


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
    box(page, "x").click()
    assert "step 3 v1: 3 * 1 = 3 step 4 v1: 3 * 1 = 3" in panel(page)
    button(page, "+0.01").click()
    assert re.search("forecast .* = 0.06 in fact .* = 0.0601", panel(page))
    assert [texts[1] for texts in boxes(page)] == ["= 3.01", "= 9.0601"]
    button(page, "step 4").click()
    assert "4 / 5" in panel(page) and boxes(page)[1][1] == "= 9"
    box(page, "v1 = x * x").click()
    assert "v1 = x * x = 3 * 3 = 9" in panel(page)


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
    first_width = "document.querySelector('.node').getBoundingClientRect().width"
    page.wait_for_function(f"{first_width} > {1.5 * width}")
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


def luminance(colour):
    channels = [((int(n) / 255 + 0.055) / 1.055) ** 2.4 for n in re.findall(r"\d+", colour)]
    return 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2]


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_the_graph_follows_the_colour_scheme_and_its_text_stands_out(visit, scheme):
    page = visit(walkthrough((MLP(1, [1, 1])([2]) - 1) ** 2))
    page.emulate_media(color_scheme=scheme)
    page.fill("#slider", "2")  # some boxes have their values, and some wait
    fills = "parts => [...new Set(parts.map(part => getComputedStyle(part).fill))]"
    papers, inks = (page.eval_on_selector_all(f".node {part}", fills) for part in ("rect", "text"))

    assert len(papers) == 5 and {luminance(fill) < 0.2 for fill in papers} == {scheme == "dark"}
    for pair in product(papers, inks):  # the contrast that WCAG asks of text
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
    assert page.inner_text("#legend").split()[:4] == ["input", "weight", "target", "result"]


def test_without_scripts_the_finished_graph_shows_and_without_frames_a_line_does(tab):
    x = Value(3, label="x")
    cell = walkthrough(x * x)._repr_html_()
    tab.goto("about:blank")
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
    tab.goto("about:blank")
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
