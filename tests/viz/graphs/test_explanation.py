import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import as_shown

from tinygrad_xor import MLP, Value, cross_entropy, dot, explain, softmax


def diamond():
    x = Value(2, label="x")
    h = x * 3
    y = h * h - x
    h.label, y.label = "h", "y"
    return x, h, y


def test_each_path_its_factors_and_their_sum_are_written_out():
    x, h, y = diamond()
    lines = [line.strip() for line in explain(y, x).splitlines()]
    assert "dy/dv1 * dv1/d(left h) * dh/dx = 1 * 6 * 3 = 18" in lines
    assert "dy/dv1 * dv1/d(right h) * dh/dx = 1 * 6 * 3 = 18" in lines
    assert lines[-1] == "dy/dx = 18 + 18 + (-1) = 35"
    assert explain(y, h).endswith("dy/dh = 6 + 6 = 12")
    assert explain(h, x).endswith("dh/dx = 3")
    assert explain(y, y).endswith("dy/dy = 1")
    assert (x.grad, h.grad, y.grad) == (0, 0, 0)


def test_without_wrt_the_whole_sweep_is_written_out():
    text = explain(diamond()[2])
    assert "h = x * 3 = 6" in text and repr(text) == str(text)
    assert text.endswith("x.grad += dh/dx * h.grad = 3 * 12, so x.grad = 35")


def test_it_stays_short_for_countless_paths_and_for_long_chains():
    x = y = Value(1)
    for _ in range(60):
        y = y + y
    text = explain(y, x)
    assert f"{2**60:,} paths" in text and text.endswith("1.15292e+18") and len(text) < 3000
    for _ in range(10_000):
        y = (y + y) / 2
    assert len(explain(y, x)) < 4000 and len(explain(y)) < 6000


def test_an_infinite_slope_is_explained_and_only_where_it_matters():
    x, zero = Value(2, label="x"), Value(0)
    y = x + zero.sqrt()
    assert "stops here, because sqrt(0.0)" in explain(y) and "stops here" in explain(y, zero)
    assert explain(y, x).endswith("/dx = 1")


def test_a_wrt_from_elsewhere_is_refused():
    with pytest.raises(ValueError, match="not in the graph"):
        explain(diamond()[2], Value(2))


@given(st.text(min_size=1))
def test_any_label_appears_as_typed_on_one_line(label):
    assert explain(Value(1, label=label) * 2).splitlines()[1] == f"  {as_shown(label)} = 1"


@pytest.mark.parametrize("label", ["a+b", "a - b", "-a", "a/b", "(a)+(b)", "2a", "a\u00d7b"])
def test_a_label_that_is_a_formula_gets_brackets_wherever_it_is_used(label):
    s, c = Value(5, label=label), Value(4, label="c")
    text = explain(s * c)
    assert f"  {label} = 5\n" in text and f"v1 = ({label}) * c = 20" in text
    assert f"({label}).grad += dv1/d({label}) * v1.grad" in text
    assert explain(s * c, s).endswith(f"dv1/d({label}) = 4")
    assert f"v1 = tanh({label}) =" in explain(s.tanh())


@pytest.mark.parametrize("label", ["L0.N2.w1", "f(a+b)", "(a+b)", "x[i-1]", "w_{i-1}", "my weight"])
def test_a_label_that_reads_as_one_thing_gets_none(label):
    assert f"v1 = {label} * 4 = 20" in explain(Value(5, label=label) * 4)


def test_each_use_in_a_wide_operation_is_counted():
    h = Value(6, label="h")
    text = explain(dot([h, 2], [h, h]), h)
    assert all(f"dv1/d(use {k} of h) = {slope}" in text for k, slope in [(1, 6), (2, 6), (3, 2)])


def test_a_neurons_inputs_count_as_its_weights_do():
    text = explain(MLP(2, [1])([Value(1), Value(2)]))
    assert "L0.N0.b + L0.N0.w0 * x0 + L0.N0.w1 * x1 =" in text


def test_operations_on_lists_say_which_result_and_which_target():
    scores = [Value(1, label="a"), Value(2, label="b")]
    assert "v1 = softmax([a, b])[1] =" in explain(softmax(scores)[1])
    assert "v1 = cross_entropy([a, b], [0, 1]) =" in explain(cross_entropy(scores, 1))
