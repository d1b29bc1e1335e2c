import json
import os
import pickle
import random
import threading

import pandas as pd
import pytest
from support import DATA, XS, YS, relatively, weights, within

from tinygrad_xor import MLP, SGD, Embedding, fit, relu
from tinygrad_xor.nn import storage
from tinygrad_xor.nn.activations import ACTIVATIONS

VERSION_1 = DATA / "model-version-1.json"
TEXT = VERSION_1.read_text()


def test_a_model_that_a_file_fills_forgets_the_order_of_its_old_targets(tmp_path):
    ys = pd.DataFrame(XS, columns=["u", "v"])
    fit(model := MLP(2, [2], seed=0), XS, ys, epochs=1)
    fit(other := MLP(2, [2], seed=1), XS, ys[["v", "u"]], epochs=1)
    other.save(tmp_path / "other.json")
    model.load(tmp_path / "other.json")
    resumed = [fit(each, XS, ys[["v", "u"]], epochs=2).loss for each in (model, other)]
    assert resumed[0] == resumed[1]


def test_the_version_1_file_opens_whole():
    state = random.getstate()
    model = MLP.load(VERSION_1)
    assert weights(model) == [20, 20, -10, -20.5, -20.25, 30, 1, 1, -1]
    assert model.predict(XS) == within(YS, 1e-3)
    assert random.getstate() == state


@pytest.mark.parametrize("activation", [*ACTIVATIONS, relu])
def test_a_round_trip_gives_the_same_bits(activation, tmp_path):
    model = MLP(2, [3, 1, 2], activation=activation, output="sigmoid", seed=0)
    fit(model, XS, XS, epochs=2)
    model.save(tmp_path / "model.json")
    loaded = MLP.load(str(tmp_path / "model.json"))
    assert (repr(loaded), loaded.predict(XS)) == (repr(model), model.predict(XS))


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace(".0", "").encode(),
        json.dumps(json.loads(TEXT), sort_keys=True).encode(),
    ],
)
def test_a_file_resaved_by_an_editor_loads_the_same(content, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    assert MLP.load(tmp_path / "model.json").predict(XS) == MLP.load(VERSION_1).predict(XS)


SCALE = {"input_mean": [5, 0], "input_spread": [2, 1], "output_mean": [9], "output_spread": [3]}


def with_scale(**change):
    return json.dumps(json.loads(TEXT) | {"version": 3, "columns": None, "scale": SCALE | change})


BROKEN = {
    "input_spread must hold numbers above 0": with_scale(input_spread=[2, 0]),
    "input_mean has 1 numbers": with_scale(input_mean=[5]),
    "output_mean.*nan": with_scale(output_mean=[float("nan")]),
    "output_spread must be a list": with_scale(output_spread=None),
    "scale must have just the keys": with_scale(size=[1]),
    "empty": "",
    "not whole JSON": TEXT[:100],
    "nested too deeply": "[" * 200_000,
    "lacks": "[1, 2]",
    "version is 4.*upgrade": TEXT.replace('"version": 1', '"version": 4'),
    "bias must be a list": TEXT.replace("[-1.0]", "null"),
    "2 names": TEXT.replace('"version": 1', '"version": 2, "columns": ["a"]'),
    "version is True": TEXT.replace('"version": 1', '"version": true'),
    "got nan": TEXT.replace("30.0", "NaN"),
    "got inf": TEXT.replace("30.0", "1e999"),
    "too large": TEXT.replace("30.0", "9" * 400),
    "holds '30'": TEXT.replace("30.0", '"30"'),
    "holds True": TEXT.replace("30.0", "true"),
    "unknown activation 'os.system'": TEXT.replace("sigmoid", "os.system"),
    r"weight\[1\] has 1 numbers": TEXT.replace("-20.5, ", ""),
    r"layers\[1\].weight\[0\] has 3": TEXT.replace("[1.0, ", "[1.0, 1.0, "),
    "bias has 1 numbers": TEXT.replace("-10.0, ", ""),
    "just the keys": TEXT.replace('"version": 1', '"version": 1, "inputs": 1000000000000'),
    "twice": TEXT.replace('"version": 1', '"version": 1, "version": 1'),
    "layers must be a list": json.dumps(json.loads(TEXT) | {"layers": []}),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_named_with_the_cause(cause, tmp_path):
    (tmp_path / "broken.json").write_text(BROKEN[cause])
    with pytest.raises(ValueError, match=rf"broken\.json: .*{cause}"):
        MLP.load(tmp_path / "broken.json")


def test_code_of_the_users_is_refused_at_save_time(tmp_path):
    def tanh(x):
        return x

    class Own(MLP):
        pass

    mixed = MLP(2, [2, 1])
    mixed.layers[0].neurons[1].activation = relu
    for model in MLP(2, [2, 1], activation=tanh), Own(2, [1]), mixed:
        with pytest.raises(ValueError, match="state_dict"):
            model.save(tmp_path / "model.json")
    assert os.listdir(tmp_path) == []


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.json"
    path.write_text(TEXT)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"model\.json"):
        MLP(2, [1]).save(path)
    assert (path.read_text(), os.listdir(tmp_path)) == (TEXT, ["model.json"])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_saving_keeps_a_files_permissions_and_links(tmp_path):
    path, link = tmp_path / "model.json", tmp_path / "latest.json"
    path.touch(0o600)
    link.symlink_to(path)
    MLP.load(VERSION_1).save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, path.read_text()) == (True, 0o600, TEXT)


def test_models_pickled_by_the_first_release_still_open():
    model, perceptron = pickle.loads((DATA / "models-0.1.0.pickle").read_bytes())
    twin = MLP(2, [2, 1], activation="gelu", output="softplus", seed=0)
    twin([1, 2]).backward()
    assert model.predict([[1, 2]]) == twin.predict([[1, 2]])
    assert [p.grad for p in model.parameters()] == pytest.approx(
        [p.grad for p in twin.parameters()]
    )
    assert perceptron.predict([[1, 2]]) == [1]
    assert fit(model, XS, YS, epochs=3).loss == relatively(fit(twin, XS, YS, epochs=3).loss, 1e-9)


def test_a_model_and_its_history_pickled_by_the_second_release_open_and_go_on():
    model, history, xs, ys, predicted = pickle.loads((DATA / "run-0.2.0.pickle").read_bytes())
    assert model.predict(xs) == predicted and model.training
    assert history.weights[-1] == model.state_dict() and "error" in str(history)
    more = fit(model, xs, ys, optimizer=history.optimizer, scale=True, epochs=20)
    assert more.loss[-1] < more.loss[0] < history.loss[-1]


@pytest.fixture
def third_release():
    """Objects that 0.3.0 pickled, with the losses that it went on to get from them."""
    return pickle.loads((DATA / "run-0.3.0.pickle").read_bytes())


def test_a_run_pickled_by_the_third_release_opens_and_resumes_on_its_scale(third_release):
    model, history, xs, ys = map(third_release.get, ["model", "history", "xs", "ys"])
    assert model.predict(xs) == third_release["predicted"]
    assert history.weights[-1] == model.state_dict() and "area, year, y0" in str(history)
    more = fit(model, xs, ys, optimizer=history.optimizer, epochs=5)
    assert more.loss == relatively(third_release["resumed_losses"], 1e-9)
    assert third_release["table"].state_dict() == Embedding(2, 2, seed=0).state_dict()
    assert third_release["sgd"].state_dict() == {"lr": 0.5, "steps": 0, "velocity": [0]}


def test_a_network_that_the_third_release_pickled_untrained_is_still_new(third_release):
    history = fit(*map(third_release.get, ["untrained", "xs", "ys"]), epochs=5)
    assert history.loss == relatively(third_release["untrained_losses"], 1e-9)


def test_the_version_3_file_opens_whole_and_resumes_on_its_scale(third_release, tmp_path):
    model, xs = MLP.load(DATA / "model-version-3.json"), third_release["xs"]
    frame = pd.DataFrame(xs, columns=["area", "year"])
    assert model.predict(frame[["year", "area"]]) == third_release["predicted"]
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (DATA / "model-version-3.json").read_text()
    history = fit(model, xs, third_release["ys"], optimizer=SGD(model.parameters(), 0.1), epochs=5)
    assert history.loss == relatively(third_release["losses_from_file"], 1e-9)


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_with_no_scale_resumes_from_its_own_weights(version):
    model = MLP.load(DATA / f"model-version-{version}.json")
    targets = [output + 1 for output in model.predict(XS)]
    losses = fit(model, XS, targets, epochs=2, scale=True, lr=1e-3).loss
    assert losses[1] < losses[0] == relatively(1, 1e-9)


def test_version_3_keeps_the_scale(tmp_path):
    (path := tmp_path / "model.json").write_text(with_scale())
    MLP.load(path).save(path)
    assert json.loads(path.read_text()) == json.loads(with_scale())
    assert MLP.load(path).load(VERSION_1).data_scale is None


def test_version_2_is_written_only_for_columns_or_missing_biases(tmp_path):
    plain, named, unbiased = MLP(2, [2, 1]), MLP(2, [2, 1]), MLP(2, [2, 1], bias=False)
    frame = pd.DataFrame(XS, columns=["año", 'b"'])
    fit(named, frame, YS, epochs=1)
    for model, version in (plain, 1), (named, 2), (unbiased, 2):
        model.save(path := tmp_path / "model.json")
        loaded = MLP.load(path)
        assert json.loads(path.read_text())["version"] == version
        assert loaded.state_dict() == model.state_dict()
        assert loaded.predict(frame.iloc[:, ::-1]) == model.predict(frame.iloc[:, ::-1])


def test_the_version_2_file_opens_whole():
    model = MLP.load(DATA / "model-version-2.json")
    assert model.predict(pd.DataFrame({"width": [1], "height": [10]})) == [2 * 10 - 1]
    assert [p.label for p in model.parameters()] == ["L0.N0.w0", "L0.N0.w1"]


def test_load_on_an_instance_fills_it_or_refuses():
    model = MLP(2, [2, 1], activation="sigmoid")
    params = model.parameters()
    assert model.load(VERSION_1) is model
    assert [p.data for p in params] == weights(MLP.load(VERSION_1))
    for other in MLP(2, [2, 1], seed=0), MLP(2, [3, 1], activation="sigmoid", seed=0):
        before = weights(other)
        with pytest.raises(ValueError, match=r"model = MLP\.load"):
            other.load(VERSION_1)
        assert weights(other) == before


def test_a_file_over_the_limit_is_neither_read_nor_written(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="at most 100 bytes"):
        MLP.load(VERSION_1)
    with pytest.raises(ValueError, match="at most 100 bytes"):
        MLP(2, [1]).save(tmp_path / "model.json")
    assert os.listdir(tmp_path) == []


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_saving_onto_a_named_pipe_writes_into_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    heard = []
    reader = threading.Thread(target=lambda: heard.append(pipe.read_text()), daemon=True)
    reader.start()
    MLP.load(VERSION_1).save(pipe)
    reader.join(5)
    assert heard == [TEXT] and pipe.is_fifo()


def test_a_read_only_file_is_not_replaced(tmp_path):
    (path := tmp_path / "model.json").write_text(TEXT)
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("this user may write to any file")
    with pytest.raises(PermissionError, match=r"model\.json"):
        MLP(2, [1]).save(path)
    assert (path.read_text(), os.listdir(tmp_path)) == (TEXT, ["model.json"])
