"""Pictures of the graphs of other engines."""

import math
from dataclasses import dataclass

import pytest

from tinygrad_xor import Value, draw_dot, explain, micro, walkthrough


@dataclass
class Number:
    """The least that a student's engine has. As a dataclass, it cannot even be hashed."""

    data: float
    edges: tuple = ()


def build(kind):
    w, x = kind(-0.3), kind(2.0)
    x.label, w.label = "x", "w"
    return x, (-(w * x).tanh() / (x - w)) ** 2 + x.exp().log().relu().sigmoid()


def test_micros_graph_reads_as_the_engines_does():
    (x, y), (own_x, own_y) = build(micro.Value), build(Value)
    assert explain(y, x) == explain(own_y, own_x)
    assert walkthrough(y).html == walkthrough(own_y).html
    y.backward()
    own_y.backward()
    assert draw_dot(y).source == draw_dot(own_y).source


def test_data_and_edges_are_enough():
    x = Number(3.0)
    y = Number(18.0, ((x, 6.0), (x, 6.0), (2, 9.0)))
    assert "v1 = f(x1, x1, 2) = 18" in explain(y) and explain(y, x).endswith("6 + 6 = 12")
    assert "value 18" in draw_dot(y).source and "grad" not in draw_dot(y).source
    assert "the page cannot run f again" in walkthrough(y).html


def test_nodes_with_no_birth_order_are_named_from_left_to_right():
    a, b, c = Number(1.0), Number(2.0), Number(3.0)
    shared = Number(4.0, ((a, 1.0), (b, 1.0)))
    y = Number(6.0, ((Number(5.0, ((shared, 1.0),)), 1.0), (c, 1.0), (shared, 1.0)))
    assert explain(y).splitlines()[1:7] == [
        "  x1 = 1",
        "  x2 = 2",
        "  v1 = f(x1, x2) = 4",
        "  v2 = f(v1) = 5",
        "  x3 = 3",
        "  v3 = f(v2, x3, v1) = 6",
    ]


def test_a_leaf_that_an_engine_calls_an_input_keeps_its_gradient():
    x = micro.Value(3, op="input")
    assert explain(x * x, x).endswith("dv1/dx1 = 3 + 3 = 6")


def test_a_wrong_slope_is_shown_as_it_is_and_beside_the_rule():
    x = micro.Value(0.5)
    y = micro.Value(math.tanh(0.5), (x, 0.25), op="tanh")
    assert explain(y, x).endswith("dv1/dx1 = 0.25") and '" 0.25 "' in draw_dot(y).source
    page = walkthrough(y).html
    assert "your engine noted, but the rule is 1 - tanh(x1) ** 2 = 1 - 0.462117 ** 2" in page
    assert "0.25 * 0.001" in page and "0.000786084" in page  # a nudge: foretold, and in fact


def test_a_wrong_gradient_is_shown_as_it_is_and_beside_the_chain_rules():
    x = micro.Value(3)
    y = x * x
    y.grad, x.grad = 1, 3  # what `grad = ...` in the place of `grad += ...` leaves
    assert "grad 3\\nbut one pass gives 6" in draw_dot(y).source
    for text in explain(y), walkthrough(y).html:
        assert "x1.grad holds 3, but one pass gives 6." in text


def test_an_operation_that_only_shares_a_name_gets_no_rule_of_the_table():
    y = micro.Value(math.log10(5), (micro.Value(5), 0.0868), op="log")
    assert "v1 = log(x1) = 0.69897" in explain(y) and "1 / x1" not in walkthrough(y).html


def test_a_weight_that_has_moved_since_the_forward_pass_is_pointed_out():
    w = micro.Value(2)
    y = w * 3
    assert "changed since" not in walkthrough(y).html
    w.data = 1.5
    assert "changed since" in walkthrough(y).html


@pytest.mark.parametrize("show", [draw_dot, explain, walkthrough])
def test_numbers_that_are_not_finite_are_shown(show):
    x = micro.Value(math.inf)
    y = (x - x) * micro.Value(1e308) + 1
    y.backward()
    shown = show(y)
    assert "nan" in getattr(shown, "html", str(shown))


def test_a_deep_graph_needs_no_recursion():
    x = y = micro.Value(1)
    for _ in range(3000):
        y = -y
    assert explain(y, x).endswith("/dx1 = 1")


@pytest.mark.parametrize(
    "thing",
    [3.0, [Value(1)], Number("3"), Number(1, (Number(2),)), Number(1, ((1.0, Number(2)),))],
)
def test_anything_else_is_told_what_it_lacks(thing):
    with pytest.raises(TypeError, match=r"\(input, slope\) pairs as its .edges"):
        draw_dot(thing)


def test_a_node_that_was_changed_in_place_into_its_own_input_is_refused():
    x = micro.Value(1)
    x.edges = ((x, 1.0),)
    with pytest.raises(ValueError, match="among its own inputs"):
        explain(x)
