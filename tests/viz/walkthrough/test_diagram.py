import re
from itertools import combinations
from xml.etree import ElementTree

import pytest
from support import XS, YS, network_loss

import tinygrad_xor as tx
from tinygrad_xor import MLP, Value, walkthrough


def drawn(value, **settings):
    svg = re.search(r'<svg id="graph".*?</svg>', walkthrough(value, **settings).html)[0]
    return [group for group in ElementTree.fromstring(svg)[0] if group.tag == "g"]


def titles(groups, kind):
    return [group[1].text for group in groups if kind in group.get("class").split()]


def test_a_networks_parts_are_grouped_and_named():
    groups = drawn(network_loss()[1])
    assert titles(groups, "layer") == [f"L{k}, row {row}" for row in range(4) for k in range(3)]
    assert titles(groups, "card")[3:6] == ["L0.N3", "L1.N0", "L1.N1"]
    assert titles(groups, "input")[2:4] == ["x2[0]", "x0[1]"]
    assert titles(groups, "target") == [f"target[{row}]" for row in range(4)]
    assert len(titles(groups, "weight")) == 4 * 41 and titles(groups, "cut") == []


@pytest.mark.parametrize(
    "loss", [tx.mse, tx.bce_with_logits, tx.half_squared_error, tx.cross_entropy]
)
def test_the_target_of_each_loss_is_found(loss):
    model = MLP(2, [3 if loss is tx.cross_entropy else 1], bias=False)
    assert titles(drawn(loss(model([1, 2]), 1)), "target") == ["target"]


def test_a_class_is_shown_as_a_class_and_not_as_the_1_that_stands_for_it():
    groups = drawn(sum(tx.cross_entropy(MLP(2, [3])([1, 2]), k) for k in (2, 0)))
    targets = [[text.text for text in g[1:]] for g in groups if "target" in g.get("class")]
    assert targets == [["target[0]", "= class 2"], ["target[1]", "= class 0"]]


def penalised():
    model = MLP(2, [2, 1], seed=0)
    errors = [tx.mse(model(list(map(Value, x))), y) for x, y in zip(XS, YS)]
    return sum(errors) + sum(p * p for p in model.parameters())


def recurrent():
    layer = tx.Layer(2, 2, seed=0)
    return sum(layer(layer(layer([1, 2]))))


@pytest.mark.parametrize("max_nodes", [1, 2, 7, 20, 150])
@pytest.mark.parametrize("build", [penalised, recurrent, lambda: Value(1)])
def test_boxes_never_overlap_and_edges_never_run_backwards(build, max_nodes):
    groups, boxes = drawn(build(), max_nodes=max_nodes), {}
    for group in groups:
        if "node" in group.get("class"):
            x, y = map(int, re.findall(r"-?\d+", group.get("transform")))
            right, bottom = x + int(group[0].get("width")), y + int(group[0].get("height"))
            boxes[group.get("id")] = x, y, right, bottom
    for a, b in combinations(boxes.values(), 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    for edge in [group for group in groups if group.get("data-to")]:
        assert boxes[edge.get("data-from")][0] <= boxes[edge.get("data-to")][0]


def test_a_layer_that_feeds_itself_has_calls_and_not_rows():
    assert titles(drawn(recurrent()), "layer") == ["call 0", "call 1", "call 2"]
