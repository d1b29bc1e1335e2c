"""What the walkthrough says, checked as a reader would: by working its text out."""

import json
import math
import re
from itertools import combinations
from xml.etree import ElementTree

import pytest
from support import XS, YS, relatively

import tinygrad_xor as tx
from tinygrad_xor import MLP, Value, ops, walkthrough
from tinygrad_xor.operation import TABLE


def story(value, **settings):
    page = walkthrough(value, **settings).html
    found = json.loads(re.search(r'id="story" type="application/json">(.*?)</script>', page)[1])
    return found["frames"], {facts["name"]: facts for facts in found["nodes"].values()}


def stages(text):
    return " ".join(text.replace("\x01", "").split()).split(" = ")


def rows(frame):
    return {name: stages(text) for name, text in frame.get("rows", [])}


def slopes(value):
    return [" = ".join(rows(frame)["slope"]) for frame in story(value)[0] if "edge" in frame]


def agrees(stage, result):
    """Six digits are shown, so a sum is good to about 1e-5 of the numbers in it."""
    size = max(abs(float(n)) for n in re.findall(r"\d[\d.]*(?:e[-+]\d+)?", f"{stage} {result}"))
    return eval(stage, {**TABLE}) == pytest.approx(float(result), rel=0, abs=3e-5 * size)


def network_loss():
    model = MLP(3, [4, 4, 1], seed=0)
    xs, ys = [[2, 3, -1], [3, -1, 0.5], [0.5, 1, 1], [1, 1, -1]], [1, -1, -1, 1]
    return model, sum((model(x) - y) ** 2 for x, y in zip(xs, ys))


def test_every_step_of_a_network_can_be_checked_by_hand():
    model, loss = network_loss()
    frames, _ = story(loss)
    totals = {}
    for frame in frames:
        working = rows(frame)
        assert "..." not in str(working)
        if "value" in working:
            assert agrees(*working["value"][-2:])
        if "edge" in frame:
            slope, (_, product, share), (name, _, addition, total) = list(working.values())[1:]
            assert "tanh" not in working["formula"][1] or agrees(*slope[-2:])
            assert agrees(product, share) and eval(product.split(" * ")[0]) == float(slope[-1])
            assert agrees(addition, total) and eval(addition.split(" + ")[1]) == float(share)
            assert addition.split(" + ")[0] == totals.get(name, "0")
            totals[name] = total
    loss.backward()
    shown = [float(totals[f"{p.label}.grad"]) for p in model.parameters()]
    assert shown == relatively([p.grad for p in model.parameters()], 1e-5)


PUBLIC = [op for op in TABLE.values() if op.partials and (op.__doc__ or op.symbol)]


@pytest.mark.parametrize("op", [*PUBLIC, ops.ABS, TABLE["bce"], TABLE["bce_with_logits"]], ids=str)
def test_each_rule_of_the_table_is_python_that_gives_the_slope(op):
    point = dict(
        zip("abc", [1.3] if op.name.startswith("acosh") else [0.7, 0.4, 0.9][: len(op.partials)])
    )
    y = op(*[Value(x, label=name) for name, x in point.items()])
    for text, slope in zip(slopes(y), y.slopes, strict=True):
        _, *working = text.split(" = ")
        for stage in working:
            assert eval(stage, TABLE | point | {"v1": y.data}) == relatively(slope, 2e-5)


def test_rules_read_as_in_a_textbook():
    x = Value(0.5, label="x")
    assert slopes(x.tanh()) == ["dv1/dx = 1 - tanh(x) ** 2 = 1 - 0.462117 ** 2 = 0.786448"]
    assert slopes(x**3) == ["dv1/dx = 3 * x ** (3 - 1) = 3 * 0.5 ** (3 - 1) = 0.75"]
    assert slopes(x.relu()) == ["dv1/dx = (x > 0) = (0.5 > 0) = 1"]
    assert slopes(ops.IDENTITY(x)) == ["dv1/dx = 1"]
    assert "2 * (a+b)" in slopes(Value(3, label="a+b") ** 2)[0]
    assert "(a+b) ** 2" in slopes(Value(3, label="a+b").atan())[0]


def test_rules_on_lists_are_spelled_in_probabilities():
    scores = [Value(math.log(k), label=name) for k, name in zip([1, 3, 4], "abc")]
    assert slopes(tx.softmax(scores)[0])[:2] == [
        "dv1/da = p[0] * (p[1] + p[2]) = 0.125 * (0.375 + 0.5) = 0.109375",
        "dv1/db = -p[0] * p[1] = -0.125 * 0.375 = -0.046875",
    ]
    assert slopes(tx.cross_entropy(scores, 2))[1:] == [
        "dv1/db = p[1] = 0.375",
        "dv1/dc = -(p[0] + p[1]) = -(0.125 + 0.375) = -0.5",
    ]


def test_a_rule_that_rounding_spoils_says_so():
    assert "safer" in story(Value(20).tanh())[0][-2]["note"]
    assert story(Value(2).tanh())[0][-2]["note"] == ""


def test_a_primitive_shows_its_rule_if_it_can_and_else_its_number():
    x = Value(2, label="x")
    cube = tx.primitive("cube", lambda x: x**3, lambda x, out: 3 * out / x if x else 0)
    wave = tx.primitive("wave", math.sin, lambda x, out: math.cos(x))
    assert slopes(cube(x)) == ["dv1/dx = 3 * cube(x) / x = 3 * 8 / 2 = 12"]
    assert slopes(wave(x)) == ["dv1/dx = -0.416147"]


def outcomes(facts):
    return {nudge["by"]: rows(nudge) for nudge in facts["nudges"]}


def test_a_nudge_runs_the_graph_again_and_leaves_it_as_it_was():
    x = Value(3, label="x")
    y = x * x * x
    x.data = 10  # the page shows the pass as it ran
    nudge = outcomes(story(y)[1]["x"])["+0.1"]
    assert nudge["forecast"] == ["grad * nudge", "27 * 0.1", "2.7"]
    assert nudge["in fact"] == ["new - old", "29.791 - 27", "2.791"]
    assert (x.data, x.grad, y.data) == (10, 0, 27)


def test_each_weight_and_input_of_a_network_moves_the_loss_as_foretold():
    nudged = [facts for facts in story(network_loss()[1])[1].values() if "nudges" in facts]
    assert len(nudged) == 41 + 4 * 3
    for facts in nudged:
        up, down = (outcomes(facts)[by] for by in ("+0.001", "-0.001"))
        moved = (float(up["in fact"][-1]) - float(down["in fact"][-1])) / 2
        assert moved == relatively(float(up["forecast"][-1]), 1e-3)


def test_a_nudge_that_cannot_be_run_says_why():
    near_zero = outcomes(story(Value(0.05, label="x").log())[1]["x"])
    assert "undefined" in str(near_zero["-0.1"]) and "in fact" in near_zero["-0.01"]
    w, x = Value(2, label="w"), Value(3, label="x")
    frames, nodes = story(tx.jit(lambda k: k * w * w)(5.0) * x)
    assert "compiled" in frames[-2]["note"] and stages(nodes["w"]["total"]) == ["w.grad", "60"]
    assert "compiled" in str(outcomes(nodes["w"])) and "in fact" in outcomes(nodes["x"])["+0.1"]


def test_a_node_whose_infinite_slope_is_harmless_claims_no_gradient():
    x = Value(-1, label="x")
    frames, nodes = story(x.relu().sqrt() + x)
    assert frames[-1]["phase"] == "Done"
    assert [stages(nodes[name]["total"])[1] for name in ("x", "v1")] == ["1", "skipped"]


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


@pytest.mark.parametrize("loss", [tx.mse, tx.bce_with_logits, tx.hinge, tx.cross_entropy])
def test_the_target_of_each_loss_is_found(loss):
    model = MLP(2, [3 if loss is tx.cross_entropy else 1], bias=False)
    assert titles(drawn(loss(model([1, 2]), 1)), "target") == ["target"]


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
