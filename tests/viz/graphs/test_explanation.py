import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import as_shown

from tinygrad_xor import MLP, Value, bce, bce_with_logits, cross_entropy, dot, explain, softmax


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
    assert f"{2**60:,} paths" in text and text.endswith("1.15292e+18") and len(text) < 4000
    for _ in range(2000):
        y = (y + y) / 2
    assert len(explain(y, x)) < 5000 and len(explain(y)) < 6000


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


def lines_of(*arguments):
    return [line.strip() for line in explain(*arguments).splitlines()]


def test_the_eight_largest_paths_are_listed_and_the_rest_are_added_up():
    x = Value(1, label="x")
    *_, rest, _, _, total = lines = lines_of(dot([x] * 10, [1, -9, 3, 4, 2, 5, 6, 7, 8, 10]), x)
    products = [line.split(" = ")[1] for line in lines if line.startswith("dv1/d(use")]
    assert products == ["-9", "3", "4", "5", "6", "7", "8", "10"]
    assert rest == "all other paths: 3" and "each of the 10 paths" in "".join(lines)
    assert total == "dv1/dx = (-9) + 3 + 4 + 5 + 6 + 7 + 8 + 10 + 3 = 37"


def test_a_calculator_gives_each_digit_of_a_paths_product():
    model = MLP(2, [3, 3, 1], seed=0)
    loss = (model([0.3, -0.7]) - 1) ** 2
    for weight in model.layers[0].parameters():
        paths = [line for line in lines_of(loss, weight) if line.startswith("dv2/dv1 * ")]
        assert len(paths) == 3
        for line in paths:
            _, factors, product = line.split(" = ")
            assert f"{eval(factors):g}" == product


def scores():
    return [Value(math.log(k), label=name) for k, name in zip([1, 3, 4], "abc")]


def test_cross_entropy_goes_from_scores_to_probabilities_to_their_log():
    a, b, c = scores()
    lines = lines_of(cross_entropy([a, b, c], 2))
    assert lines[4:8] == [
        "target = class 2",
        "scores = [a, b, c] = [0, 1.09861, 1.38629]",
        "p = exp(scores) / sum(exp(scores)) = [0.125, 0.375, 0.5]",
        "v1 = cross_entropy([a, b, c], class 2) = -log(p[2]) = -log(0.5) = 0.693147",
    ]
    assert "dv1/da = p - target = p[0] - 0 = 0.125 - 0 = 0.125" in lines
    by_paths = lines_of(cross_entropy([a, b, c], 2) * 2, c)
    assert "dv1/dc = p - target = p[2] - 1 = 0.5 - 1 = -0.5" in by_paths


@pytest.mark.parametrize(
    ("loss", "forward", "backward"),
    [
        (
            lambda a, b, c: cross_entropy([a, b, c], [0.25, 0, 0.75]),
            "-0.25 * log(p[0]) - 0.75 * log(p[2]) = -0.25 * log(0.125) - 0.75 * log(0.5) = 1.03972",
            "dv1/dc = p - target = p[2] - 0.75 = 0.5 - 0.75 = -0.25",
        ),
        (
            lambda a, b, c: softmax([a, b, c])[1],
            "v1 = softmax([a, b, c])[1] = p[1] = 0.375",
            "dv1/db = p[1] * (1 - p[1]) = 0.375 * (1 - 0.375) = 0.234375",
        ),
        (
            lambda a, b, c: bce_with_logits(b, 0),
            "p = sigmoid(b) = sigmoid(1.09861) = 0.75\n"
            "  v1 = bce_with_logits(b, target) = -log(1 - p) = -log(1 - 0.75) = 1.38629",
            "dv1/db = p - target = 0.75 - 0 = 0.75",
        ),
        (
            lambda a, b, c: bce(Value(0.8, label="p"), 1),
            "v1 = bce(p, target) = -log(p) = -log(0.8) = 0.223144",
            "dv1/dp = (p - target) / (p * (1 - p)) = (0.8 - 1) / (0.8 * (1 - 0.8)) = -1.25",
        ),
    ],
)
def test_the_other_losses_read_as_in_a_textbook(loss, forward, backward):
    text = explain(loss(*scores()))
    assert forward in text and backward in text


def test_a_probability_that_rounds_to_0_is_never_put_in_a_log():
    text = explain(cross_entropy([Value(1000), Value(0)], 1))
    assert "= -log(p[1]) = 1000\n" in text and "log(0)" not in text


def test_a_grad_that_holds_two_passes_is_pointed_out():
    x, _, y = diamond()
    y.backward()
    assert "holds" not in explain(y)
    y.backward()
    assert explain(y, x).endswith("x.grad holds 70, having added up 2 passes of 35.")
