import os
import re
import shutil
import sys
import zlib
from xml.etree import ElementTree

import graphviz
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import LABELS, as_shown, set_weights

from tinygrad_xor import MLP, Module, Perceptron, Value, dot, draw_dot, draw_network, primitive


def texts(picture):
    svg = ElementTree.fromstring(picture.rendered("svg"))
    # Graphviz writes a run of spaces with no-break spaces, so that a browser keeps it.
    return [
        (t.text or "").replace("\xa0", " ") for t in svg.iter("{http://www.w3.org/2000/svg}text")
    ]


@pytest.fixture(params=["system dot", "pygraphviz"], scope="class")
def renderer(request):
    if request.param == "system dot" and not shutil.which("dot"):
        pytest.skip("Graphviz's dot is not installed")
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "pygraphviz":
            patch.setenv("PATH", "")
        yield


def expression():
    a, b = Value(2, label="a"), Value(-3, label="b")
    return (a * a - b) / 4


def test_nodes_show_formula_value_and_gradient_and_edges_show_slopes():
    y = expression()
    assert not any("grad" in text for text in texts(draw_dot(y)))
    y.backward()
    shown = " | ".join(text.strip() for text in texts(draw_dot(y)))
    for part in "a | value 2 | grad 1", "v2 = v1 - b | value 7 | grad 0.25", "| -1", "| 0.25":
        assert part in shown
    source = draw_dot(y).source
    assert source.count("n0 -> n2") == 2
    assert "v3 = v2 / 4" in source and source.count(" -> ") == 5  # none from the constant


def test_every_constant_of_a_wide_operation_is_in_its_formula():
    y = dot([Value(1, label=name) for name in "abcde"], [2, 3, 4, 5, 6])
    assert "v1 = 0 + a * 2 + b * 3 + c * 4 + d * 5 + e * 6" in " ".join(texts(draw_dot(y)))


def test_a_leaf_that_has_added_up_two_passes_says_so():
    a = Value(2)
    y = a * -3 * -2
    y.backward()
    assert "pass" not in draw_dot(y).source
    y.backward()
    assert "grad 12\\nhaving added up 2 passes of 6" in draw_dot(y).source
    assert "pass" not in draw_dot(y, show=["value", "slope"]).source


def test_the_same_expression_gives_the_same_text():
    assert isinstance(draw_dot(expression()), graphviz.Digraph)
    assert draw_dot(expression()).source == draw_dot(expression()).source


def test_small_gradients_keep_their_digits_and_infinite_slopes_are_marked():
    y = Value(1) * 1e-6
    y.backward()
    assert "grad 1e-06" in texts(draw_dot(y))
    assert "infinite" in draw_dot(Value(0).sqrt()).source


def test_a_picture_shows_the_pass_as_it_ran():
    x = Value(3)
    y = x * x
    x.data = 10
    assert "value 3" in texts(draw_dot(y))


def test_names_never_clash():
    a, b, c = Value(1, label="w"), Value(2, label="w"), Value(3, label="v1")
    assert {"v2 = w - w#2", "v3 = v2 * v1"} <= set(texts(draw_dot((a - b) * c)))


@settings(max_examples=10)  # many labels to a picture, since rendering one takes the time
@given(
    st.lists(
        st.text(st.characters(exclude_categories=()), min_size=1),
        min_size=15,
        max_size=25,
        unique=True,
    )
)
@example(LABELS)
def test_any_label_appears_as_typed(renderer, labels):
    leaves = [Value(1, label=label) for label in labels]
    named_op = primitive(labels[0], lambda x: x, lambda x, out: 1)
    shown = texts(draw_dot(named_op(dot(leaves, leaves))))
    for label in labels:
        assert as_shown(label).replace("\xa0", " ") in shown


def chain(x):
    y = x
    for _ in range(5000):
        y = y + x
    return y


@pytest.mark.parametrize(
    "build",
    [
        chain,
        lambda x: dot([x] * 10_000, [x] * 10_000),
        lambda x: dot(map(Value, range(9999)), range(9999)),
    ],
)
def test_a_large_graph_is_cut_near_the_output_and_says_so(build):
    shown = texts(draw_dot(build(Value(1))))
    assert sum(text.startswith("value") for text in shown) <= 150
    assert any("Left out" in text and "max_nodes" in text for text in shown)


def test_the_cap_can_be_raised():
    y = sum(map(Value, range(100)), Value(0))
    assert "51 of 201 nodes" in draw_dot(y).source
    assert "Left out" not in draw_dot(y, max_nodes=201).source


@pytest.mark.parametrize(
    ("suffix", "start"),
    [(".svg", b"<?xml"), (".PNG", b"\x89PNG"), (".pdf", b"%PDF"), (".dot", b"digraph")],
)
def test_write_picks_the_format_by_suffix(renderer, tmp_path, suffix, start):
    for picture in draw_dot(expression()), draw_network(MLP(2, [2, 1])):
        picture.write(tmp_path / f"picture{suffix}")
        assert (tmp_path / f"picture{suffix}").read_bytes().startswith(start)
        assert "<svg" in picture._repr_mimebundle_()["image/svg+xml"]
    assert os.listdir(tmp_path) == [f"picture{suffix}"]


def test_without_graphviz_one_line_says_what_to_install_and_files_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    picture, path = draw_dot(expression()), tmp_path / "graph.svg"
    path.write_text("old")
    with pytest.raises(ImportError, match=r"^[^\n]*tinygrad_xor\[draw\][^\n]*$"):
        picture.write(path)
    assert path.read_text() == "old"
    assert "install" in picture._repr_mimebundle_()["text/plain"].splitlines()[0]


def test_a_format_that_graphviz_lacks_is_answered_with_those_that_it_has(renderer):
    with pytest.raises(ValueError, match=r"'xyz'.*png"):
        draw_dot(expression()).pipe("xyz")


def test_bad_arguments_are_explained(tmp_path):
    with pytest.raises(ValueError, match=r"\.svg, \.png, \.pdf or \.dot"):
        draw_dot(expression()).write(tmp_path / "graph.jpg")
    with pytest.raises(TypeError, match="single Value"):
        draw_dot([Value(1)])
    with pytest.raises(TypeError, match="draw_dot"):
        draw_network(Module())
    with pytest.raises(ValueError, match="expected 2 inputs, got 3"):
        draw_network(MLP(2, [1]), [1, 2, 3])


def test_a_network_shows_weights_biases_and_activations(renderer):
    model = set_weights(MLP(2, [1, 1], activation="relu"), [2, -0.5, 0.25, 3, -1])
    assert {"2", "-0.5", "3", "b 0.25", "b -1", "relu"} <= set(texts(draw_network(model)))
    assert {"= 1", "= 2", "= 1.25", "= 2.75"} <= set(texts(draw_network(model, [1, 2])))
    edges = re.findall(r'\[color="(#\w+)".*penwidth=([\d.]+)', draw_network(model).source)
    (plus, wide), (minus, thin), (same, widest) = edges
    assert plus == same != minus and float(thin) < float(wide) < float(widest)


def test_a_perceptron_and_a_wide_network_are_drawn():
    assert {"threshold", "= 1"} <= set(texts(draw_network(Perceptron(2), [0, 0])))
    shown = texts(draw_network(MLP(100, [200, 1])))
    assert {"92 more", "192 more", "N199"} <= set(shown) and len(shown) < 60


def test_activations_that_are_not_the_models_own_are_refused():
    class Squashed(MLP):
        def __call__(self, x):
            return super().__call__(x).sigmoid()

    with pytest.raises(ValueError, match="draw_dot"):
        draw_network(Squashed(2, [1], seed=0), [1, 1])


@pytest.mark.parametrize(
    ("show", "hidden"),
    [
        (["grad", "slope"], {"value 7", "value 1.75", "value 4"}),
        (("value", "slope"), {"grad 1", "grad 0.25", "grad -0.25"}),
        ({"value", "grad"}, {" 2 ", " 1 ", " -1 ", " 0.25 "}),
        ("value", {"grad 1", "grad 0.25", "grad -0.25", " 2 ", " 1 ", " -1 ", " 0.25 "}),
    ],
)
def test_a_quiz_hides_what_is_not_to_be_shown_and_nothing_else(show, hidden):
    y = expression()
    y.backward()

    def labels(picture):
        found = re.findall(r'label="(.*?)"', picture.source)
        return {line for label in found for line in label.split("\\n")}

    assert labels(draw_dot(y)) - labels(draw_dot(y, show=show)) == hidden


def test_a_quiz_gives_no_infinite_slope_away_and_refuses_an_unknown_part():
    assert "infinite" not in draw_dot(Value(0).sqrt(), show=()).source
    with pytest.raises(ValueError, match="'grads': choose from value, grad, slope"):
        draw_dot(expression(), show=["grads"])


@pytest.mark.parametrize("letter", '&"')
def test_a_formula_of_very_long_labels_is_drawn(renderer, letter):
    labels = [letter * 999 + end for end in "abcd"]
    leaves = [Value(1, label=label) for label in labels]
    a, b, c, d = labels
    shown = " ".join(texts(draw_dot(dot(leaves[:2], leaves[2:]))))
    assert f"v1 = 0 + {a} * {c} + {b} * {d}" in shown


def test_graphvizs_own_methods_work_with_either_renderer(renderer, tmp_path):
    picture = draw_dot(expression())
    assert picture.pipe().startswith(b"%PDF") and "<svg" in picture.pipe("svg", encoding="utf-8")
    assert picture.render("g", directory=tmp_path, format="png", cleanup=True) == str(
        tmp_path / "g.png"
    )
    picture.render(outfile=tmp_path / "h.svg")
    assert sorted(os.listdir(tmp_path)) == ["g.png", "h.gv", "h.svg"]
    assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for dot is a shell script")
def test_a_dot_without_the_neato_plugin_gives_way_to_pygraphviz(tmp_path, monkeypatch, capfd):
    complaint = "There is no layout engine support for neato"
    (tmp_path / "dot").write_text(
        f"#!/bin/sh\nwhile read line; do :; done\necho {complaint} >&2\nexit 1\n"
    )
    (tmp_path / "dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "tanh" in texts(draw_network(MLP(2, [2, 1])))
    # The fonts that pygraphviz loads may print a warning of their own, once in a process.
    assert [x for x in capfd.readouterr().err.splitlines() if "Fontconfig" not in x] == []
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(ImportError, match=rf"{complaint}.*tinygrad_xor\[draw\]"):
        draw_network(MLP(2, [2, 1])).rendered("svg")


def test_a_weight_is_found_in_the_network_by_its_label():
    model = MLP(2, [3, 3], seed=0)
    source, weight = draw_network(model).source, model.layers[0].neurons[2].w[1]
    [(tail, head)] = re.findall(rf'(\w+):e -> (\w+):w .*"{weight.label} = {weight.data:g}"', source)
    assert weight.label == "L0.N2.w1"
    assert f"{tail} [label=x1 " in source and f'{head} [label="N2\\n' in source
    assert 'c2n2 [label="N2\\n' in source  # the output for class 2


def test_a_network_without_biases_shows_none():
    assert "\\nb 0" not in draw_network(MLP(2, [2, 1], bias=False), [1, 2]).source


def test_a_handout_says_what_its_blue_numbers_are():
    for show in ["slope"], []:
        assert any(
            "is the local slope dB/dA" in t for t in texts(draw_dot(expression(), show=show))
        )


def page_size(pdf):
    """Return the width and height in points. Newer PDFs keep them in a compressed stream."""
    streams = re.findall(rb"stream\r?\n(x.*?)endstream", pdf, re.DOTALL)
    text = pdf + b"".join(zlib.decompressobj().decompress(stream) for stream in streams)
    return [float(n) for n in re.search(rb"MediaBox \[ ?0 0 (\S+) ([\d.]+)", text).groups()]


def long_formula():
    y = Value(0.5, label="x")
    for _ in range(4):
        y = (y * 2).tanh()
    return y


@pytest.mark.parametrize("build", [lambda: (MLP(2, [2, 1], seed=0)([1, 0]) - 1) ** 2, long_formula])
def test_a_handout_fits_a_sheet_of_paper_and_can_be_read(renderer, tmp_path, build):
    y = build()
    y.backward()
    picture = draw_dot(y)
    picture.write(tmp_path / "handout.pdf")
    short, long = sorted(page_size((tmp_path / "handout.pdf").read_bytes()))
    assert short <= 595 and long <= 792  # the width of A4, and the height of US Letter
    full_size = re.search(rb'width="(\d+)pt" height="(\d+)pt"', picture.rendered("svg")).groups()
    margins, font = 72, 12
    assert font * (long - margins) / max(map(int, full_size)) >= 8
