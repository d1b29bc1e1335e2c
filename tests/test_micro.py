"""`micro.py` is a real engine. The tutorials' formulas are held to it in `tutorials/`."""

import doctest
import math
import operator
import random
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import ROOT, XS, YS, grads, numbers, relatively, set_weights, weights, within

import tinygrad_xor as full
from tinygrad_xor import micro
from tinygrad_xor.micro import MLP, Layer, Neuron, Value
from tinygrad_xor.testing import check_engine

SOURCE = ROOT / "tinygrad_xor" / "micro.py"


def test_it_is_short_and_learns_xor_when_copied_alone(tmp_path):
    assert len(SOURCE.read_text().splitlines()) <= 160
    assert doctest.DocTestParser().get_examples(micro.__doc__)[-1].want == "[0, 1, 1, 0]\n"
    shutil.copy(SOURCE, tmp_path)
    subprocess.run([sys.executable, "-IS", "-m", "doctest", "micro.py"], cwd=tmp_path, check=True)


def test_the_grader_passes_it():
    wanted = ["+", "-", "*", "/", "**", "-a", "3 - a", "3 / a", "exp", "log", "tanh", "sigmoid"]
    report = check_engine(Value, require=[*wanted, "relu"])
    assert report.ok and not report.notes


def test_a_changed_slope_changes_the_gradient():
    exec(SOURCE.read_text().replace("1 - out**2", "999"), scope := {})
    x = scope["Value"](0.5)
    (x.tanh() * 2).backward()
    assert x.grad == 1998


BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
UNARY = [operator.neg, *map(operator.methodcaller, ["exp", "log", "tanh", "sigmoid", "relu"])]
EARLIER = st.integers(0, 20)  # picks one of the nodes so far, so that nodes are shared
PLAIN = st.sampled_from([-2.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0])
STEPS = st.one_of(
    st.tuples(st.sampled_from(UNARY), EARLIER),
    st.tuples(st.sampled_from(BINARY), EARLIER, EARLIER | PLAIN),
    st.tuples(st.sampled_from(BINARY), PLAIN, EARLIER),
)


def run(kind, point, steps):
    """Return each node's value and gradient. The output is the sum of all the nodes."""
    nodes = list(map(kind, point))
    for op, *operands in steps:
        nodes.append(op(*[nodes[i % len(nodes)] if type(i) is int else i for i in operands]))
    sum(nodes).backward()
    return [node.data for node in nodes], [node.grad for node in nodes]


@given(
    st.lists(st.floats(0.1, 2) | st.floats(-2, -0.1), min_size=1, max_size=3),
    st.lists(STEPS, min_size=1, max_size=8),
)
def test_it_agrees_with_the_full_engine_on_random_expressions(point, steps):
    try:
        values, gradient = run(Value, point, steps)
    except (ValueError, ArithmeticError):
        assume(False)
    assume(all(abs(x) < 1e3 for x in values + gradient))  # beyond, 1 - out**2 and such lose digits
    expected = run(full.Value, point, steps)
    assert (values, gradient) == (within(expected[0], 1e-9), within(expected[1], 1e-9))


@given(numbers(23), numbers(2))
def test_its_network_is_the_full_engines(start, x):
    ours, theirs = (set_weights(kind(2, [3, 1, 5]), start) for kind in (MLP, full.MLP))
    for model in ours, theirs:
        sum(output**2 for output in model(x)).backward()
    assert grads(ours) == within(grads(theirs), 1e-10)
    ours.zero_grad()
    assert grads(ours) == [0] * 23


def test_any_depth_and_any_number_of_paths():
    y = x = Value(1.0)
    for _ in range(20_000):
        y = (y + y) / 2
    y.backward()
    assert x.grad == 1


def test_a_second_pass_adds_to_the_leaves_alone():
    x = Value(2.0)
    y = (inner := x * 3) * 5
    y.backward()
    y.backward()
    assert (x.grad, inner.grad, y.grad) == (30, 5, 1)


def test_the_gradient_is_that_of_the_forward_pass_as_it_ran():
    x = Value(3.0)
    y = x * x
    x.data = 10.0
    y.backward()
    assert x.grad == 6


def test_the_corners_where_short_engines_go_wrong():
    assert ((Value(49.0) / 49).data, (2 ** Value(3.0)).data) == (1, 8)
    assert (Value(-700.0).sigmoid().data, Value(800.0).sigmoid().data) == relatively(
        (math.exp(-700), 1)
    )
    assert Value(-800.0).sigmoid().data == 0
    for x, slope in (Value(0.0), 1), (Value(-2.0), -3):
        sum(x**k for k in range(3)).backward()
        assert x.grad == slope
    with pytest.raises(ValueError):
        Value(-4.0) ** 0.5
    for no_number in Value(2.0), [1, 2]:
        with pytest.raises(TypeError):
            Value(no_number)


@pytest.mark.parametrize("row", [[1.0], [1.0, 2.0, 3.0]])
def test_a_row_of_the_wrong_width_is_refused(row):
    for model in Neuron(2), Layer(2, 2), MLP(2, [2, 1]):
        with pytest.raises(ValueError):
            model(row)


def test_the_seed_of_random_decides_the_weights():
    def outputs(seed):
        random.seed(seed)
        model = MLP(2, [4, 1])
        return weights(model), [model(x).data - y for x, y in zip(XS, YS)]

    assert outputs(1) == outputs(1) != outputs(2)


def test_a_value_takes_a_label():
    assert (Value(2, label="a").label, Value(2).label) == ("a", "")


def test_its_weights_are_labelled_as_the_full_engines():
    ours, theirs = ([p.label for p in kind(2, [2, 1]).parameters()] for kind in (MLP, full.MLP))
    assert ours == theirs and ours[4] == "L0.N1.w1"


def test_each_leaf_says_what_it_is_and_an_input_is_one_node():
    leaves, to_visit = set(), [0.5 * (MLP(2, [3, 1])([4.0, 5.0]) - Value(1))]
    while to_visit:
        node = to_visit.pop()
        to_visit += [source for source, _ in node.edges]
        if not node.edges:
            leaves.add(node)
    kinds = Counter(leaf.op for leaf in leaves)
    assert kinds == {"weight": 9, "bias": 4, "input": 2, "constant": 1, "": 1}
