import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image
from support import XS, YS, set_weights, weights

from tinygrad_xor import MLP, Layer, Neuron, animate, draw_network, fit, plot_hidden
from tinygrad_xor.viz.plots.hidden import HiddenNeurons, choose_epochs

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("ignore:Animation was deleted")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def panels(figure):
    return {ax.get_title(): ax.images[0] for ax in figure.axes if ax.images}


def plane(image):
    left, right, bottom, top = image.get_extent()
    side = len(image.get_array())
    assert image.origin == "lower"
    return np.meshgrid(np.linspace(left, right, side), np.linspace(bottom, top, side))


def test_each_panel_is_its_neurons_output_over_the_plane():
    model = set_weights(MLP(2, [2, 1, 1], activation="relu"), [3, 0, -1, 0, 2, 0, 1, -1, 0, 1, 0])
    shown = panels(plot_hidden(model, XS, YS))
    x0, x1 = plane(shown["L0.N0"])
    first, second = np.maximum(3 * x0 - 1, 0), np.maximum(2 * x1, 0)
    right = {"L0.N0": first, "L0.N1": second, "L1.N0": np.maximum(first - second, 0)}
    assert shown.keys() == right.keys()
    for name, image in shown.items():
        assert np.asarray(image.get_array()) == pytest.approx(right[name])
        assert image.get_clim() == pytest.approx((-right[name].max(), right[name].max()))


def test_a_neuron_that_barely_moves_is_pale():
    model = set_weights(MLP(2, [2, 1], activation="relu"), [0.01, 0, 0, 0, 0, 5, 1, 1, 0])
    limits = [image.get_clim() for image in panels(plot_hidden(model, XS, YS)).values()]
    assert limits == [(-1, 1), (-5, 5)]


def test_a_wide_network_says_how_many_neurons_are_shown(monkeypatch):
    monkeypatch.setattr("tinygrad_xor.viz.plots.hidden.MAX_PANELS", 2)
    figure = plot_hidden(MLP(2, [3, 2, 1], seed=0), XS, YS)
    assert list(panels(figure)) == ["L0.N0", "L1.N0"] and "2 of 5" in figure.get_suptitle()


def test_a_notebook_shows_the_panels_once_whether_or_not_they_are_the_cells_result(monkeypatch):
    monkeypatch.setattr(plt, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure = plot_hidden(MLP(2, [1, 1]), XS, YS)
    assert plt.get_fignums() == [figure.number]  # open figures show when the cell ends
    assert figure._repr_html_() is None and plt.get_fignums() == []  # asked of a cell's result


class Doubled(MLP):
    def __call__(self, x):
        return super().__call__([2 * number for number in x])


@pytest.mark.parametrize("model", [MLP(2, [1]), Neuron(2), Doubled(2, [2, 1], seed=0)])
def test_a_model_without_plain_hidden_layers_is_refused(model):
    with pytest.raises(ValueError, match="use plot_boundary"):
        plot_hidden(model, XS, YS)
    assert plt.get_fignums() == []


def test_the_film_shows_each_epochs_weights_and_leaves_the_model_alone(tmp_path):
    model = MLP(2, [2, 1], seed=0)
    history = fit(model, XS, YS, epochs=30, record=True)
    before = weights(set_weights(model, range(9)))
    film, figure, seen = animate(model, history, XS, YS, frames=2), plt.gcf(), []
    image, loss = panels(figure)["L0.N1"], figure.axes[1]
    x0, x1 = plane(image)

    def check(*_):
        [[epoch, height]] = loss.lines[-1].get_xydata()
        state = history.weights[int(epoch) - 1]
        (w0, w1), b = state["layers.0.weight"][1], state["layers.0.bias"][1]
        assert np.asarray(image.get_array()) == pytest.approx(np.tanh(b + w0 * x0 + w1 * x1))
        assert height == history.loss[int(epoch) - 1]
        assert len(figure.axes[0].collections) <= 6  # for two classes: markers, shading, outline
        seen.append(loss.get_title("right"))

    film.save(tmp_path / "run.gif", writer="pillow", dpi=30, progress_callback=check)
    assert seen == ["epoch 1 of 30", "epoch 30 of 30"] and weights(model) == before
    with Image.open(tmp_path / "run.gif") as gif:
        assert gif.n_frames == 2


def test_any_other_model_gets_its_boundary_and_loss_and_shows_in_a_notebook():
    model = Neuron(2, seed=0)
    film = animate(model, fit(model, XS, [0, 1, 1, 1], epochs=1, record=True), XS, [0, 1, 1, 1])
    assert len(plt.gcf().axes) == 2 and "data:image/png" in film._repr_html_()


def test_frames_go_where_the_weights_move():
    run = [{"w": [min(i, 8.0)]} for i in range(100)]
    assert choose_epochs(run, 5) == [1, 3, 5, 7, 100]
    assert choose_epochs(run[:3], 5) == [1, 2, 3] and choose_epochs(run, 1) == [100]


def test_a_refused_film_says_why_and_changes_nothing():
    model, other = MLP(2, [2, 1], seed=0), MLP(2, [3, 1], seed=0)
    history, unrecorded = fit(model, XS, YS, epochs=2, record=True), fit(model, XS, YS, epochs=2)
    before = weights(model), weights(other)
    for arguments, message in [
        ((model, unrecorded, XS, YS), "record=True"),
        ((model, history, [[1, 2, 3]], [0]), "2 inputs"),
        ((other, history, XS, YS), "for this model"),
    ]:
        with pytest.raises(ValueError, match=message):
            animate(*arguments)
    assert (weights(model), weights(other)) == before and plt.get_fignums() == []


class Shaky(Layer):
    def __call__(self, x):
        return [y + 100 * self.training for y in super().__call__(x)]


def test_the_pictures_of_a_model_turn_training_off_and_put_it_back():
    model = MLP(2, [2, 1], seed=0)
    model.layers[0] = set_weights(Shaky(2, 2, activation="linear"), [0, 0, 3, 0, 0, 4])
    model.train()
    assert np.asarray(panels(plot_hidden(model, XS, YS))["L0.N0"].get_array()) == pytest.approx(3)
    assert "N0\\n= 3\\n" in draw_network(model, [1, 1]).source
    assert model.training and model.layers[0].training


def test_the_plane_is_worked_out_by_compiled_code(monkeypatch):
    calls, real = [], HiddenNeurons.outputs
    monkeypatch.setattr(HiddenNeurons, "outputs", lambda *args: calls.append(1) or real(*args))
    plot_hidden(MLP(2, [2, 1], seed=0), XS, YS)
    assert 0 < len(calls) < 10
