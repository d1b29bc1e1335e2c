import io
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from support import XS, YS, as_shown, set_weights

from tinygrad_xor import MLP, History, Perceptron, draw_network, fit, plot_boundary, plot_loss


def axes():
    return Figure().add_subplot()


def boundary(ax):
    lines = [c for c in ax.collections if getattr(c, "filled", None) is False]
    return np.concatenate([path.vertices for line in lines for path in line.get_paths()])


def test_the_loss_curve_has_a_point_for_each_epoch():
    history, ax = fit(MLP(2, [4, 1], seed=0), XS, YS, epochs=100), axes()
    assert plot_loss(history, ax) is ax
    assert ax.lines[0].get_xydata().tolist() == [[i + 1, x] for i, x in enumerate(history.loss)]
    assert ax.get_yscale() == "log"
    assert plot_loss([3, 2], axes()).lines[0].get_xydata().tolist() == [[1, 3], [2, 2]]


def test_a_perceptrons_boundary_is_its_line():
    gate = set_weights(Perceptron(2), [1, 2, -1.5])
    assert boundary(plot_boundary(gate, XS, [0, 1, 0, 1], axes())) @ [1, 2] == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("parameters", "ys", "settings", "crossing"),
    [
        ([1, 0, 0], [0, 0, 1, 1], {}, 0.5),
        ([2, 0, -1], [-1, -1, 1, 1], {}, 0.5),
        ([4, 0, -2], [0, 0, 1, 1], {}, 0.5),  # logits
        ([1, 0, 0], [0, 0, 1, 1], {"threshold": 0.8}, 0.8),
    ],
)
def test_a_single_output_divides_where_the_class_changes(parameters, ys, settings, crossing):
    model = set_weights(MLP(2, [1]), parameters)
    assert boundary(plot_boundary(model, XS, ys, axes(), **settings))[:, 0] == pytest.approx(
        crossing
    )


@pytest.mark.parametrize("ys", [[0, 1, 2], np.eye(3)])
def test_several_classes_each_get_a_region_and_a_marker(ys):
    model = set_weights(MLP(2, [3]), [-1, 0, 0, 0, 0, 1, 1, 0, 0])
    ax = plot_boundary(model, [[-2, 0], [0, 1], [2, 0]], ys, axes())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1", "2"]
    assert abs(boundary(ax)[:, 0]) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:Glyph", "ignore:Matplotlib currently does not support")
@settings(max_examples=5)  # each draws a whole plot
@given(st.text(min_size=10))
@example("$\\frac{$")
def test_column_names_stay_text(name):
    ax = plot_boundary(MLP(2, [1], seed=0), pd.DataFrame(XS, columns=[name, 0]), YS, axes())
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert ax.get_xlabel() == as_shown(name)


@pytest.mark.parametrize(
    ("model", "xs", "ys", "message"),
    [
        (MLP(3, [1]), [[1, 2, 3]], [1], "2 inputs, but xs has 3"),
        (MLP(3, [1]), XS, YS, "expected 3 inputs"),
        (MLP(2, [2]), XS, [0, 1, 2, 3], "classes"),
        (MLP(2, [1]), XS * 10, range(40), "at most 20 classes"),
    ],
)
def test_bad_data_is_explained(model, xs, ys, message):
    with pytest.raises(ValueError, match=message):
        plot_boundary(model, xs, ys, axes())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"tinygrad_xor\[draw\]"):
        plot_boundary(MLP(2, [1]), XS, YS)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_runs_on_one_axes_are_told_apart_and_their_labels_stay_text():
    ax = plot_loss([3, 0.01], axes(), label="_first")
    assert ax.get_yscale() == "log"
    plot_loss([2, -1], plot_loss([1, 1], ax), label="$\\frac{$")
    assert len({line.get_color() for line in ax.lines}) == 3
    assert legend(ax) == ["_first", "$\\frac{$"] and ax.get_yscale() == "linear"
    ax.figure.draw_without_rendering()


def test_a_validation_loss_is_dashed_in_the_colour_of_its_run():
    history = History()
    history.loss, history.validation_loss = [3, 2], [4, 5]
    ax = plot_loss([1, 1], plot_loss(history, axes()))
    training, validation, other = ax.lines
    assert legend(ax) == ["training", "validation"] and list(validation.get_ydata()) == [4, 5]
    assert training.get_color() == validation.get_color() != other.get_color()
    assert validation.get_linestyle() == "--"


@pytest.mark.parametrize("classes", [2, 20])
def test_the_legend_stays_inside_its_own_panel(classes):
    ax = Figure().subplots(2, 2)[0, 0]
    plot_boundary(MLP(2, [1], seed=0), XS * 5, [i % classes for i in range(20)], ax)
    assert all(
        ax.bbox.contains(*corner) for corner in ax.get_legend().get_window_extent().corners()
    )
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x0", "x1")


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_the_legend_covers_none_of_the_plane(layout):
    ax = Figure(figsize=(4, 3), layout=layout).add_subplot()
    plot_boundary(set_weights(MLP(2, [1]), [1, 0, 0]), XS, [0, 0, 1, 1], ax)
    ax.figure.draw_without_rendering()
    line = ax.transData.transform(boundary(ax))  # it runs up the middle, all through the plane
    assert line[:, 1].max() <= ax.get_legend().get_window_extent().y0


def test_a_frames_columns_are_matched_by_the_names_that_the_model_knows():
    model = set_weights(MLP(2, [1]), [1, 0, 0])
    model.input_columns = ["a", "b"]
    frame = pd.DataFrame({"b": [0, 10], "a": [0, 1]})
    ax = plot_boundary(model, frame, [0, 1], axes())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b") and ax.get_xlim()[1] < 2
    assert "x1\\n= 10" in draw_network(model, frame.iloc[1]).source
