"""A node has one name, in every picture and on both engines."""

import json
import re

import pytest
from support import XS, YS, set_weights

import tinygrad_xor as tx
from tinygrad_xor import Value, draw_dot, explain, micro, walkthrough

WEIGHTS = [0.5, -0.25, 0.125, 1, 0.75, -0.5, 2, -1, 0.25]


def network(engine):
    return set_weights(engine.MLP(2, [2, 1]), WEIGHTS)


def one_row(model):
    return 0.5 * (model([1, 2]) - 1) ** 2


def batch(model):
    return sum((model(x) - y) ** 2 for x, y in zip(XS, YS))


def in_text(text):
    """Map each name of the forward pass to its number."""
    lines = text.split("\n\n")[0].splitlines()[1:]
    return {line.split(" = ")[0].strip(): float(line.split(" = ")[-1]) for line in lines}


def in_picture(picture):
    found = re.findall(r'label="([^\s\\]+)[^"]*?\\nvalue ([^\\"]+)', picture.source)
    return {name: float(number) for name, number in found}


def on_page(page):
    data = re.search(r'type="application/json">(.*?)</script>', page.html)[1]
    nodes = json.loads(data)[1].values()
    return {about["name"]: float(about["rows"][-1][-1].strip("\x01")) for about in nodes}


@pytest.mark.parametrize("engine", [tx, micro])
@pytest.mark.parametrize("build", [one_row, batch])
def test_a_name_means_the_same_node_in_all_three_pictures(engine, build):
    loss = build(network(engine))
    named = in_text(explain(loss, max_lines=100))
    assert on_page(walkthrough(loss)) == named
    assert in_picture(draw_dot(loss)) == pytest.approx(named, rel=1e-3)
    row = "[3]" if build is batch else ""
    assert named[f"L0.N0.sum{row}"] == (0.375 if row else 0.125)
    assert {f"x1{row}", f"L0.N1.out{row}", f"target{row}", "L1.N0.w1"} <= named.keys()


@pytest.mark.parametrize("build", [one_row, batch])
def test_micros_network_reads_as_the_librarys_does(build):
    small, full = build(network(micro)), build(network(tx))
    small.backward()
    full.backward()
    assert explain(small, max_lines=200) == explain(full, max_lines=200)
    assert draw_dot(small).source == draw_dot(full).source


def test_weights_inputs_targets_and_constants_each_look_like_what_they_are():
    source = draw_dot(one_row(network(micro))).source
    by_colour = {}
    for name, colour in re.findall(r'label="([\w.]+)\\nvalue.*fillcolor="(#\w+)"', source):
        by_colour.setdefault(colour, []).append(name)
    weights = [p.label for p in network(tx).parameters()]
    assert sorted(by_colour.values()) == [weights, ["target"], ["x0", "x1"]]
    assert "v2 = v1 ** 2" in source and "v3 = 0.5 * v2" in source


@pytest.mark.parametrize("engine", [tx, micro])
def test_a_constant_has_no_name_and_nodes_count_in_the_order_that_they_were_made(engine):
    y = engine.Value(3, label="y")
    first = y - 1
    second = 0.5 * y
    assert explain(second + first**2).splitlines()[1:6] == [
        "  y = 3",
        "  v1 = y - 1 = 2",
        "  v2 = 0.5 * y = 1.5",
        "  v3 = v1 ** 2 = 4",
        "  v4 = v2 + v3 = 5.5",
    ]


@pytest.mark.parametrize("engine", [tx, micro])
def test_each_name_that_the_paths_of_a_weight_use_has_its_number(engine):
    model = network(engine)
    loss = one_row(model)
    everything = in_text(explain(loss))
    for weight in model.parameters():
        text = explain(loss, weight)
        used = set(re.findall(r"L\d\.N\d\.\w+|[vx]\d+|target", text))
        assert in_text(text) == {name: everything[name] for name in used}


@pytest.mark.parametrize("engine", [tx, micro])
@pytest.mark.parametrize(
    "build", [lambda y: (1 - y) * 3, lambda y: y - 0.5, lambda y: y * -1, lambda y: (y - 1) ** 3]
)
def test_a_number_beside_a_neuron_is_no_target_unless_their_difference_is_squared(engine, build):
    result = build(network(engine)([1, 2]))
    for named in (
        in_text(explain(result)),
        in_picture(draw_dot(result)),
        on_page(walkthrough(result)),
    ):
        assert "L1.N0.sum" in named and "target" not in named


def test_a_label_is_never_lost_to_a_name_that_is_made_up():
    text = explain(tx.MLP(1, [1])([2]) + Value(7, label="x0"))
    assert "  x0#2 = 2\n" in text and "  x0 = 7\n" in text


def test_a_neuron_of_micros_shows_the_slopes_that_its_engine_noted(monkeypatch):
    def wrong_product(a, b):
        return micro.Value(a.data * b.data, (a, 7.0), (b, a.data), op="*")

    monkeypatch.setattr(micro.Value, "__mul__", wrong_product)
    model = micro.MLP(1, [1])
    assert explain(model([2]), model.parameters()[0]).endswith("dL0.N0.sum/dL0.N0.w0 = 7")


def test_what_is_added_to_a_neuron_of_micros_is_no_part_of_its_sum():
    model = set_weights(micro.MLP(1, [1]), [3, 0])
    out, [w, _] = model([2]), model.parameters()
    assert "v2 = L0.N0.sum + v1 = 15" in explain(out + w * w, out)


def test_a_network_of_micros_whose_weights_have_moved_keeps_its_names_and_says_so():
    model = network(micro)
    loss = one_row(model)
    before = in_text(explain(loss)).keys()
    set_weights(model, range(9))
    assert in_text(explain(loss)).keys() == before
    assert "changed since" in walkthrough(loss).html


@pytest.mark.parametrize(
    "show",
    [
        tx.draw_network,
        lambda model: tx.plot_boundary(model, XS, YS),
        lambda model: tx.plot_hidden(model, XS, YS),
        lambda model: tx.animate(model, None, XS, YS),
    ],
)
def test_a_picture_that_needs_the_librarys_network_gives_a_cure_that_works(show):
    model, twin = network(micro), tx.MLP(2, [2, 1])
    with pytest.raises(TypeError, match=r"micro\.py.*tinygrad_xor\.MLP") as refusal:
        show(model)
    exec(str(refusal.value).split("`")[1], {"model": model, "twin": twin})
    assert twin([1, 2]).data == pytest.approx(model([1, 2]).data, rel=1e-12)


def test_the_slope_of_an_activation_is_not_called_the_neurons_output():
    model = set_weights(tx.MLP(1, [1, 1]), [2, 0, 3, 0])
    named = in_text(explain(tx.grad(lambda x: model([x]))(0.5)))
    assert named["L0.N0.sum"] == 1 and "L0.N0.out" not in named
