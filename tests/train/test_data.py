"""The same data, however it is held, gives the same result in every function that takes data."""

import copy
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from support import XS, weights

from tinygrad_xor import MLP, Module, Perceptron, Value, fit, plot_boundary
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
    "polars": lambda: (pl.DataFrame(XS, ["a", "b"], orient="row"), pl.Series(OR) > 0),
    "lazy polars": lambda: (pl.LazyFrame(np.array(XS, float)), pl.DataFrame({"y": OR})),
    "arrow": lambda: (pa.table(list(zip(*XS)), ["a", "b"]), pa.chunked_array([OR[:1], OR[1:]])),
    "arrow's bools": lambda: (pa.array(XS), pa.array(map(bool, OR))),
    "a record array": lambda: (np.array(list(map(tuple, XS)), "i4,f4"), OR),
    "an array of objects": lambda: (np.array(XS, object), np.array(OR, np.uint64)),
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
        (np.ma.masked_equal([[0, 0], [1, -9]], -9), "row 1: in column 1"),
        (pd.DataFrame({"a": [0, 1], "day": pd.to_datetime([0, 1])}), "row 0, column day"),
        (pd.DataFrame({"day": pd.to_datetime([0, 1])}), "row 0, column day"),
        (pd.Series(pd.to_timedelta([0, 1])), "row 0.*Timedelta"),
        (np.array([0, 1], "datetime64[ns]"), "holds times"),
        ([[0, np.datetime64(1, "ns")]] * 2, "row 0: in column 1, it holds times"),
        (np.array([[0, 0], [1, np.inf]]), "row 1: in column 1"),
        (np.zeros((2, 2, 1)), "row 0: in column 0"),
        (pl.DataFrame({"a": [0, 1], "day": [date(2020, 1, 1)] * 2}), "row 0, column day"),
        (pl.DataFrame({"a": [0.5, 1.0], "b": [0.5, None]}), "row 1, column b"),
        (pa.table({"a": [0, 1], "day": [date(2020, 1, 1)] * 2}), "row 0, column day"),
        (pa.array([True, None]), "row 1"),
        (np.array([(0, 1)] * 2, "i4,M8[ns]"), "row 0, column f1.*times"),
        (pa.table({"a": [0, None], "b": [0, 1]}), "row 1, column a"),
        (pd.DataFrame({"a": [0, 1], "b": ["no", "yes"]}), "row 0, column b.*'no'"),
    ],
)
def test_a_missing_or_wrong_value_names_its_row(xs, row):
    with pytest.raises(ValueError, match=f"xs {row}"):
        fit(MLP(2, [1]), xs, [0, 1])


FRAME = pd.DataFrame({"a": [1, 0, 1, 0], "b": [0.5, 0.5, 0, 0], "y": [1, 1, 0, 0]})


@pytest.mark.parametrize("model", [MLP(2, [3, 1], seed=0), Perceptron(2)], ids=repr)
def test_columns_are_matched_by_name_and_an_array_by_position(model):
    if isinstance(model, Perceptron):
        model.fit(FRAME[["a", "b"]], FRAME.y)
    else:
        fit(model, FRAME[["a", "b"]], FRAME.y, epochs=5)
    table, shuffled = FRAME[["a", "b"]].to_numpy(), FRAME[["y", "b", "a"]]
    expected = model.predict(table)
    assert model.predict(shuffled) == model.predict(pd.DataFrame(table)) == expected
    assert model.predict(table[:, ::-1]) != expected
    assert [model(shuffled.iloc[2]).data] == model.predict([shuffled.iloc[2]]) == expected[2:3]
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        model.predict(FRAME[["a", "y"]])
    with pytest.raises(ValueError, match=r"(?s)cannot be told apart.*'a'"):
        model.predict(FRAME[["a", "b", "a"]])


def test_validation_and_a_second_fit_match_columns_too():
    def run(model, order):
        held_out = FRAME[order], FRAME[order]
        first = fit(model, FRAME[["a", "b"]], FRAME[["a", "b"]], epochs=2, validation=held_out)
        return first.validation_loss, fit(model, FRAME[order], FRAME[["a", "b"]], epochs=2).loss

    model = MLP(2, [2], seed=0)
    assert run(copy.deepcopy(model), ["a", "b"]) == run(model, ["b", "a"])


def test_indexes_that_differ_in_order_are_refused_and_the_cure_works():
    xs, model = FRAME[["a", "b"]].sort_values("a"), MLP(2, [1])
    with pytest.raises(ValueError, match="differ in order"):
        fit(model, xs, FRAME.y)
    assert model.input_columns is None
    fit(model, xs, FRAME.y.loc[xs.index], epochs=1)


@pytest.mark.parametrize("dtype", ["Int64", "category", float])
def test_one_index_in_two_dtypes_is_in_one_order(dtype):
    ys = FRAME.y.set_axis(FRAME.index.astype(dtype))
    assert len(fit(MLP(2, [1]), FRAME[["a", "b"]], ys, epochs=1)) == 1


def test_a_frames_column_of_ints_stays_ints_beside_floats():
    class Spy(Module):
        def __call__(self, x):
            seen.append(list(map(type, x)))
            return Value(0)

    seen = []
    Spy().predict(FRAME[["a", "b"]][:1])
    Spy().predict([(np.int8(1), np.float32(2))])
    assert seen == [[int, float]] * 2


BY_NAME = {
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list")),
    "arrow": lambda frame: pa.table(frame.to_dict("list")),
    "a generator of rows": lambda frame: (row for _, row in frame.iterrows()),
}


@pytest.mark.parametrize("holder", BY_NAME)
def test_every_kind_of_frame_goes_by_name(holder):
    hold, model = BY_NAME[holder], MLP(2, [3, 1], seed=0)
    fit(model, hold(FRAME[["a", "b"]]), FRAME.y, epochs=5)
    expected, shuffled = model.predict(FRAME[["a", "b"]].to_numpy()), FRAME[["y", "b", "a"]]
    assert model.predict(hold(shuffled)) == model.predict(shuffled.itertuples()) == expected
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        model.predict(hold(FRAME[["a", "y"]]))


def test_rows_whose_names_itertuples_has_changed_are_taken_only_in_order():
    frame, model = FRAME[["a", "b"]].rename(columns={"a": "living area"}), MLP(2, [3, 1], seed=0)
    fit(model, frame, FRAME.y, epochs=5)
    assert model.predict(frame.itertuples(index=False)) == model.predict(frame)
    with pytest.raises(ValueError, match="lacks the column 'living area'"):
        model.predict(frame[["b", "living area"]].itertuples(index=False))


def test_lists_and_arrays_do_not_import_narwhals():
    code = (
        "import sys, numpy as np; from tinygrad_xor import MLP, fit\n"
        "fit(m := MLP(1, [1]), np.arange(3), iter([1, 2, 3]), epochs=1); m.predict([np.ones(1)])\n"
        "assert 'narwhals' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_record_array_goes_by_the_names_of_its_fields():
    model = MLP(2, [3, 1], seed=0)
    fit(model, FRAME[["a", "b"]].to_records(index=False), FRAME.y, epochs=5)
    expected = model.predict(FRAME[["a", "b"]].to_numpy())
    shuffled = FRAME[["y", "b", "a"]].to_records(index=False)
    assert model.predict(shuffled) == model.predict(np.asarray(shuffled)) == expected
    assert model(shuffled[2]).data == expected[2]
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        model.predict(FRAME[["a", "y"]].to_records(index=False))


def test_targets_that_change_places_between_two_fits_are_refused():
    model, xs = MLP(1, [2], seed=0), FRAME[["y"]]
    fit(model, xs, FRAME[["a", "b"]], epochs=1)
    before = weights(model)
    with pytest.raises(ValueError, match=r"fitted to \['a', 'b'\]: put them in that order"):
        fit(model, xs, FRAME[["b", "a"]], epochs=1)
    assert weights(model) == before
    fit(model, xs, FRAME[["b", "a"]].to_numpy(), epochs=1)
    fit(model, xs, FRAME[["a", "b"]].rename(columns=str.upper), epochs=1)  # another task
