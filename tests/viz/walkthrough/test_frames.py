"""What the walkthrough says, checked as a reader would: by working its text out."""

import json
import math
import re
import subprocess
import sys

import pytest
import scipy.special
from support import network_loss, relatively

import tinygrad_xor as tx
from tinygrad_xor import Value, ops, walkthrough
from tinygrad_xor.operation import TABLE


def played(value, **settings):
    page = walkthrough(value, **settings).html
    found = json.loads(re.search(r'id="data" type="application/json">(.*?)</script>', page)[1])
    return found[0], {about["name"]: about for about in found[1].values()}


@pytest.fixture(scope="module")
def network():
    """A model with its gradients, and the frames and nodes of the page of its loss."""
    model, loss = network_loss()
    frames, nodes = played(loss)
    loss.backward()
    return model, frames, nodes


def rows(frame):
    lines = {name: " = ".join(stages) for name, *stages in frame.get("rows", [])}
    return {name: line.replace("\x01", "").split(" = ") for name, line in lines.items()}


def slopes(value):
    return [" = ".join(rows(frame)["slope"]) for frame in played(value)[0] if "edge" in frame]


def agrees(stage, result):
    """Six digits are shown, so a sum is good to about 1e-5 of the numbers in it."""
    size = max(abs(float(n)) for n in re.findall(r"\d[\d.]*(?:e[-+]\d+)?", f"{stage} {result}"))
    return eval(stage, {**TABLE}) == pytest.approx(float(result), rel=0, abs=3e-5 * size)


def test_the_page_and_explain_load_neither_graphviz_nor_the_compiler():
    code = (
        "import sys, tinygrad_xor as tx; y = tx.Value(2).tanh(); tx.walkthrough(y); tx.explain(y);"
        "print(*{'graphviz', 'tinygrad_xor.compiler', 'tinygrad_xor.viz'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "tinygrad_xor.viz\n"


def test_every_step_of_a_network_can_be_checked_by_hand(network):
    model, frames, _ = network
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
    shown = [float(totals[f"{p.label}.grad"]) for p in model.parameters()]
    assert shown == relatively([p.grad for p in model.parameters()], 1e-5)


PUBLIC = [op for op in TABLE.values() if op.partials and (op.__doc__ or op.symbol)]
# A rule may name these, and none of the engine's careful helpers.
KNOWN = {op.name: op for op in [*PUBLIC, ops.normal_cdf, ops.normal_pdf]}


@pytest.mark.parametrize("op", [*PUBLIC, ops.ABS, TABLE["bce"], TABLE["bce_with_logits"]], ids=str)
def test_each_rule_of_the_table_is_python_that_gives_the_slope(op):
    point = dict(
        zip("abc", [1.3] if op.name.startswith("acosh") else [0.7, 0.4, 0.9][: len(op.partials)])
    )
    y = op(*[Value(x, label=name) for name, x in point.items()])
    p = tx.sigmoid(0.7) if op.name == "bce_with_logits" else 0.7
    words = {"v1": y.data, "p": p, "target": 0.4, "polygamma": scipy.special.polygamma}
    for text, slope in zip(slopes(y), y.slopes, strict=True):
        _, *working = text.split(" = ")
        for stage in working:
            assert eval(stage, KNOWN | point | words) == relatively(slope, 2e-5)


def test_rules_read_as_in_a_textbook():
    x = Value(0.5, label="x")
    assert slopes(x.tanh()) == ["dv1/dx = 1 - tanh(x) ** 2 = 1 - 0.462117 ** 2 = 0.786448"]
    assert slopes(x**3) == ["dv1/dx = 3 * x ** 2 = 3 * 0.5 ** 2 = 0.75"]
    assert slopes(x**2) == ["dv1/dx = 2 * x = 2 * 0.5 = 1"]
    assert slopes(x**-1) == ["dv1/dx = -1 * x ** (-2) = -1 * 0.5 ** (-2) = -4"]
    assert slopes(2**x)[0].startswith("dv1/dx = 2 ** x * log(2) = ")
    assert slopes(x.erf())[0].startswith("dv1/dx = 1.12838 * exp(-(x ** 2)) = ")
    assert slopes(x.lgamma()) == ["dv1/dx = polygamma(0, x) = polygamma(0, 0.5) = -1.96351"]
    assert slopes(ops.IDENTITY(x)) == ["dv1/dx = 1"]
    assert "2 * (a+b)" in slopes(Value(3, label="a+b") ** 2)[0]
    assert "(a+b) ** 2" in slopes(Value(3, label="a+b").atan())[0]


def test_a_slope_with_a_kink_says_which_side_it_is_on():
    x = Value(-2, label="x")
    assert slopes(tx.leaky_relu(x)) == ["dv1/dx = 0.01"]
    assert played(tx.leaky_relu(x))[0][-2]["note"] == "That is the slope where x < 0."
    assert played(tx.maximum(x, -2))[0][-2]["note"] == "That is the slope where x == -2."


def test_a_rule_follows_the_slope_that_runs(monkeypatch):
    monkeypatch.setattr(tx.tanh, "partials", (lambda x, out: 999 * x,))
    assert slopes(Value(2, label="x").tanh()) == ["dv1/dx = 999 * x = 999 * 2 = 1998"]


def test_the_paths_of_each_weight_add_up_to_its_gradient(network):
    model, _, nodes = network
    for weight in model.parameters():
        sums = rows({"rows": nodes[weight.label]["sum"]})
        assert agrees(*sums["sum"]) and float(sums["sum"][1]) == relatively(weight.grad, 1e-5)
        is_in_first_layer = weight.label.startswith("L0")  # 4 rows, times 4 neurons after it
        assert len(nodes[weight.label]["paths"]) == (8 if is_in_first_layer else 4)
        assert ("the rest of 16 paths" in str(sums)) == is_in_first_layer


def test_a_calculator_gives_each_digit_of_a_paths_product(network):
    paths = [path for about in network[2].values() for path in about.get("paths", [])]
    assert len(paths) > 400
    for *_, factors, product in paths:
        assert f"{eval(factors):zg}" == product


def test_the_line_of_a_long_path_is_cut_short():
    y = Value(1, label="x")
    for _ in range(50):
        y = y * 2
    [[*_, factors, product]] = played(y)[1]["x"]["paths"]
    assert factors == "2 * " * 40 + "..." and product == f"{2**50:g}"


def test_a_rule_that_rounding_spoils_says_so():
    assert "safer" in played(Value(20).tanh())[0][-2]["note"]
    assert played(Value(2).tanh())[0][-2]["note"] == ""


def test_a_primitive_shows_its_rule_if_it_can_and_else_its_number():
    x = Value(2, label="x")
    cube = tx.primitive("cube", lambda x: x**3, lambda x, out: 3 * out / x if x else 0)
    wave = tx.primitive("wave", math.sin, lambda x, out: math.cos(x))
    assert slopes(cube(x)) == ["dv1/dx = 3 * cube(x) / x = 3 * 8 / 2 = 12"]
    assert slopes(wave(x)) == ["dv1/dx = -0.416147"]


def outcomes(about):
    return {nudge["by"]: rows(nudge) for nudge in about["nudges"]}


def test_a_nudge_runs_the_graph_again_and_leaves_it_as_it_was():
    x = Value(3, label="x")
    y = x * x * x
    x.data = 10  # the page shows the pass as it ran
    nudge = outcomes(played(y)[1]["x"])["+0.1"]
    assert nudge["forecast"] == ["grad * nudge", "27 * 0.1", "2.7"]
    assert nudge["in fact"] == ["new - old", "29.791 - 27", "2.791"]
    assert (x.data, x.grad, y.data) == (10, 0, 27)


def test_each_weight_and_input_of_a_network_moves_the_loss_as_foretold(network):
    nudged = [about for about in network[2].values() if "nudges" in about]
    assert len(nudged) == 41 + 4 * 3
    for about in nudged:
        up, down = (outcomes(about)[by] for by in ("+0.001", "-0.001"))
        moved = (float(up["in fact"][-1]) - float(down["in fact"][-1])) / 2
        assert moved == relatively(float(up["forecast"][-1]), 1e-3)


def test_a_nudge_that_cannot_be_run_says_why():
    near_zero = outcomes(played(Value(0.05, label="x").log())[1]["x"])
    assert "undefined" in str(near_zero["-0.1"]) and "in fact" in near_zero["-0.01"]
    w, x = Value(2, label="w"), Value(3, label="x")
    compiled = tx.jit(lambda k: k * w * w)
    compiled(1.0)  # the first call runs the function itself
    frames, nodes = played(compiled(5.0) * x)
    assert "cannot be written" in frames[-2]["note"]
    assert list(frames[-2]["grads"].values()) == ["60"]
    assert "compiled" in str(outcomes(nodes["w"])) and "in fact" in outcomes(nodes["x"])["+0.1"]


def test_a_node_whose_infinite_slope_is_harmless_claims_no_gradient():
    x = Value(-1, label="x")
    frames, nodes = played(x.relu().sqrt() + x)
    assert frames[-1]["phase"] == "Done"
    assert list(frames[-1]["grads"].values()) == ["skipped"] * 2
    assert [path[-1] for path in nodes["x"]["paths"]] == ["1"] and nodes["v1"]["paths"] == []
