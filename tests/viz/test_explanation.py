import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import as_shown

from tinygrad_xor import Value, explain


def diamond():
    x = Value(2, label="x")
    h = x * 3
    y = h * h - x
    h.label, y.label = "h", "y"
    return x, h, y


def test_each_path_its_factors_and_their_sum_are_written_out():
    x, h, y = diamond()
    lines = [line.strip() for line in explain(y, x).splitlines()]
    assert lines.count("dy/dv1 * dv1/dh * dh/dx = 1 * 6 * 3 = 18") == 2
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
