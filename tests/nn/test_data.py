"""The same data, however it is held, gives the same result in every function that takes data."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import XS, weights

from tinygrad_xor import MLP, Perceptron, fit, plot_boundary
from tinygrad_xor.testing import check_model

OR = [0, 1, 1, 1]
INDEX = [30, 10, 10, 2]
HOLDERS = {
    "tuples": lambda: (tuple(map(tuple, XS)), tuple(OR)),
    "iterators": lambda: (map(iter, XS), iter(OR)),
    "bool arrays": lambda: (np.array(XS, bool), np.array(OR, bool)),
    "int arrays": lambda: (np.array(XS), np.array(OR, np.uint8)),
    "float32, a column": lambda: (np.array(XS, np.float32), np.array(OR, np.float32)[:, None]),
    "lists of NumPy's": lambda: (list(np.array(XS)), list(np.array(OR, bool))),
    "frame and series": lambda: (pd.DataFrame(XS, INDEX, [1, 0]), pd.Series(OR, list("abcd"))),
    "mixed frames": lambda: (
        pd.DataFrame(XS, INDEX).astype({0: "boolean", 1: "Int64"}),
        pd.DataFrame({"y": pd.Categorical(OR)}),
    ),
    "series of rows": lambda: (pd.Series(XS, INDEX), pd.Series(OR, INDEX, "Float64")),
}


def results(data):
    model, gate = MLP(2, [2, 1], seed=0), Perceptron(2)
    history = fit(model, *data(), epochs=30)
    gate.fit(*data())
    points = plot_boundary(gate, *data(), Figure().add_subplot()).collections[-1].get_offsets()
    check = check_model(model, *data()).arguments
    return history.loss, model.predict(data()[0]), weights(gate), check, points.tolist()


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_gives_the_result_of_lists(holder):
    assert results(HOLDERS[holder]) == results(lambda: (XS, OR))


def test_one_input_may_be_flat_or_a_column():
    model = MLP(1, [2, 1], seed=0)
    assert model.predict(pd.Series([1, 2], [5, 0])) == model.predict([[1], [2]])


@pytest.mark.parametrize(
    ("xs", "row"),
    [
        (pd.DataFrame([[0, 0], [1, None]], ["ann", "bo"]), r"row 1 \(index bo\), column 1"),
        (pd.DataFrame([[0, 0], [1, None]], dtype="Int64"), "row 1, column 1"),
        (np.ma.masked_equal([[0, 0], [1, -9]], -9), "row 1:"),
        (pd.DataFrame({"a": [0, 1], "b": ["no", "yes"]}), "row 0, column b.*'no'"),
    ],
)
def test_a_missing_or_wrong_value_names_its_row(xs, row):
    with pytest.raises(ValueError, match=f"xs {row}"):
        fit(MLP(2, [1]), xs, [0, 1])
