import copy
import pickle
import random
import sys
from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace

import micrograd.nn
import numpy as np
import pytest
from support import XS, YS, grads, weights, within

from tinygrad_xor import MLP, SGD, Embedding, Layer, Module, Neuron, Perceptron, Value, fit, tanh


@pytest.mark.parametrize("model", [Neuron(2), Layer(2, 3), MLP(2, [3, 1]), Perceptron(2)])
@pytest.mark.parametrize("width", [1, 3])
def test_the_wrong_number_of_inputs_is_refused_with_both_lengths(model, width):
    with pytest.raises(ValueError, match=f"expected 2 inputs, got {width}"):
        model([1] * width)
    for rows in 1, 200:
        with pytest.raises(ValueError, match=f"xs row 0: expected 2 inputs, got {width}"):
            model.predict([[1] * width] * rows)


def test_one_output_is_a_value_and_several_are_a_list():
    assert isinstance(MLP(2, [3, 1])([1, 2]), Value)
    assert list(map(type, MLP(2, (3, 1, 2))([1, 2]))) == [Value, Value]


def test_a_neuron_costs_two_nodes():
    neuron = Neuron(3)
    [total] = neuron([1, 2, 3]).inputs
    assert total.inputs == (*neuron.w, 1, 2, 3, neuron.b)


def test_relu_and_uniform_give_micrograds_numbers():
    random.seed(3)
    theirs = micrograd.nn.MLP(2, [4, 4, 1])
    random.seed(3)
    for ours in (MLP(2, [4, 4, 1], activation="relu", init="uniform", seed=s) for s in (None, 3)):
        assert weights(ours) == weights(theirs)
        assert ours([1, -2]).data == within(theirs([1, -2]).data, 1e-15)


def test_a_seed_leaves_the_global_generator_alone():
    state = random.getstate()
    assert weights(MLP(2, [3, 1], seed=np.int64(1))) == weights(MLP(2, [3, 1], seed=1))
    assert random.getstate() == state


@pytest.mark.parametrize(
    ("settings", "variance"),
    [({}, 1 / 200), ({"activation": "relu"}, 2 / 200), ({"init": "normal"}, 1)],
)
def test_the_spread_of_the_first_weights(settings, variance):
    state = Layer(200, 50, seed=0, **settings).state_dict()
    assert np.var(state["weight"]) == pytest.approx(variance, rel=0.05)
    assert set(state["bias"]) == {0}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: MLP(2, [1], activation="rleu"), "activation 'rleu'.*relu"),
        (lambda: MLP(2, [3, 1], output="softmax"), "'softmax'.*cross_entropy"),
        (lambda: MLP(2, [1], seed=1.5), "seed"),
        (lambda: MLP(2, [3, 1], init="he"), "init 'he'.*auto"),
        (lambda: MLP(2, []), "sizes"),
        (lambda: MLP(2, 3), "sizes"),
        (lambda: MLP(2, [0, 1]), "sizes"),
        (lambda: MLP(2.5, [1]), "nin"),
        (lambda: MLP(2, [1], init=lambda rng, nin: None), "init's result"),
        (lambda: MLP(10**9, [1]), "limit is 5,000,000"),
        (lambda: MLP(1000, [1000] * 6), "limit"),
        (lambda: Layer(1, 10**9), "limit"),
        (lambda: Neuron(10**9), "limit"),
        (lambda: Embedding(10**5, 10**5), "limit"),
    ],
)
def test_bad_settings_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_reprs_show_the_shape():
    assert repr(Neuron(2)) == "Neuron(2, activation='tanh')"
    assert repr(Layer(2, 3, activation="relu")) == "Layer(2, 3, activation='relu')"
    assert repr(MLP(2, [3, 1], output=tanh)) == "MLP(2 -> 3 tanh -> 1 tanh, 13 parameters)"


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_of_a_model_works_and_is_independent(clone):
    model = MLP(2, [3, 1], seed=0)
    twin = clone(model)
    twin([1, 2]).backward()
    assert weights(twin) == weights(model) and any(grads(twin)) and not any(grads(model))
    assert twin.layers[0].neurons[0].activation is tanh


@pytest.mark.parametrize(
    "model", [MLP(2, [5, 3], seed=0), MLP(2, [5, 1], activation="gelu", seed=0)]
)
def test_predict_gives_the_same_bits_for_few_rows_and_for_many(model):
    xs = np.random.default_rng(0).normal(size=(150, 2))
    assert model.predict(xs) == [model.predict([x])[0] for x in xs]
    assert model.predict([]) == []


def test_predict_names_the_row_that_overflows():
    model = MLP(1, [1], output="exp", seed=0)
    with pytest.raises(OverflowError, match="xs row 150: exp"):
        model.predict([0] * 150 + [1e6, -1e6])


class Residual(Module):
    def __init__(self):
        self.body = MLP(2, [4, 1], seed=0)
        self.extras = {"skip": np.array([Value(0.1), Value(0.2)])}
        self.same_again = [self.body, self.body.layers[0].neurons[0].b]
        self.body.owner = self

    def __call__(self, x):
        self.last = self.body(x) + self.extras["skip"] @ x
        return self.last


def test_a_subclass_finds_each_parameter_in_its_attributes_once():
    model = Residual()
    model([1, 2])
    assert len(model.parameters()) == len(set(model.parameters())) == 19
    assert (
        model.named_parameters()["body.layers[1].neurons[0].b"] is model.body.layers[1].neurons[0].b
    )
    fit(model, XS, YS, epochs=150)
    assert model.predict(XS) == within(YS, 0.1)


def test_a_shared_parameter_is_stepped_once():
    w = Value(1)
    (w * 3).backward()
    SGD([w, w], lr=0.25).step()
    assert w.data == 0.25


def test_a_part_that_lists_its_own_parameters_is_believed():
    class Frozen(Neuron):
        def parameters(self):
            return self.w

    model = Layer(2, 2)
    model.neurons[0] = Frozen(2)
    assert len(model.parameters()) == 5


def test_state_dicts_have_pytorchs_names_and_round_trip():
    shapes = {key: np.shape(part) for key, part in MLP(2, [3, 1]).state_dict().items()}
    assert shapes == {
        "layers.0.weight": (3, 2),
        "layers.0.bias": (3,),
        "layers.1.weight": (1, 3),
        "layers.1.bias": (1,),
    }
    model, other = Residual(), Residual()
    fit(model, XS, YS, epochs=3)
    other.load_state_dict(model.state_dict())
    assert weights(other) == weights(model)
    assert list(model.state_dict())[-3:] == ["body.layers.1.bias", "extras.skip.0", "extras.skip.1"]


def test_layers_are_matched_in_the_order_of_their_numbers():
    model = MLP(1, [1, 1, 1])
    state = {f"{n}.weight": np.array([[n]]) for n in (10, 0, 2)}
    model.load_state_dict(state | {f"{n}.bias": [-n] for n in (2, 10, 0)})
    assert weights(model) == [0, 0, 2, -2, 10, -10]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers.1.bias": [float("nan")]}, r"layers.1.bias\[0\].*nan"),
        ({"layers.1.bias": ["1"]}, r"layers.1.bias\[0\]"),
        ({"layers.1.weight": [[1, 2]]}, r"layers.1.weight\[0\] must be a list of 3.*got 2"),
        ({"layers.1.bias": 1}, "list of 1"),
        ({"layers.2.bias": [1]}, "unknown.*layers.2.bias"),
        ({"scale": 1}, "unknown.*scale"),
    ],
)
def test_a_failed_load_changes_nothing(change, message):
    model = MLP(2, [3, 1], seed=0)
    with pytest.raises(ValueError, match=message):
        model.load_state_dict(MLP(2, [3, 1], seed=1).state_dict() | change)
    assert weights(model) == weights(MLP(2, [3, 1], seed=0))


def test_a_perceptron_refuses_what_it_cannot_learn_from():
    gate = Perceptron(2)
    with pytest.raises(ValueError, match=r"ys row 3.*0 or 1"):
        gate.fit(XS, [0, 1, 1, -1])
    with pytest.raises(ValueError, match=r"model\.fit"):
        fit(gate, XS, YS)
    assert weights(gate) == [0, 0, 0]


@pytest.mark.parametrize(("slots", "name"), [("slope", "slope"), (["__slope"], "_Line__slope")])
def test_a_parameter_is_found_in_a_slot_however_that_is_declared(slots, name):
    class Line(Module):
        __slots__ = slots

    model = Line()
    assert model.parameters() == []
    setattr(model, name, Value(2))
    assert model.state_dict() == {name: 2}


def test_parameters_are_found_in_slots_dataclasses_and_other_holders():
    @dataclass(slots=True)
    class Held(Module):
        w: Value
        rest: object

    model = Held(Value(1), SimpleNamespace(queue=deque([Held(Value(2), None)])))
    assert model.state_dict() == {"w": 1, "rest.queue.0.w": 2}


def test_a_state_dict_never_loses_a_number():
    model = Module()
    model.parts = {1: Value(1), "1": Value(2)}
    with pytest.raises(ValueError, match=r"parts\.1"):
        model.state_dict()
    tied = Layer(1, 2)
    tied.neurons[1].b = tied.neurons[0].b
    with pytest.raises(ValueError, match="shared weight"):
        tied.load_state_dict({"weight": [[1], [2]], "bias": [3, 4]})


def test_one_row_and_several_are_told_apart_in_the_message():
    with pytest.raises(ValueError, match=r"pass \[row\]"):
        MLP(2, [1]).predict([0, 1])
    with pytest.raises(ValueError, match="use predict"):
        MLP(2, [1])(XS)


def test_a_network_without_biases_has_none_to_train_or_to_keep():
    model = MLP(2, [3, 1], bias=False, seed=0)
    fit(model, XS, YS, epochs=20)
    assert len(model.parameters()) == 9 and model.predict([[0, 0]]) == [0]
    assert list(model.state_dict()) == ["layers.0.weight", "layers.1.weight"]
    assert [unit.b for unit in model.layers[0].units()] == [0.0] * 3


def test_weights_may_start_at_zero_or_from_a_function():
    assert weights(MLP(2, [2, 1], init="zeros")) == [0] * 9
    rng = random.Random(5)
    expected = [rng.random() / 2, rng.random() / 2, 0, rng.random(), 0]
    assert weights(MLP(2, [1, 1], init=lambda rng, nin: rng.random() / nin, seed=5)) == expected


def test_an_embedding_is_one_table_in_a_state_dict():
    table, other = Embedding(3, 2, seed=0), Embedding(3, 2, seed=1)
    other.load_state_dict(table.state_dict())
    assert other.state_dict() == {"weight": [[v.data for v in table(i)] for i in range(3)]}


def test_ctrl_c_anywhere_in_load_state_dict_leaves_all_the_weights_or_none():
    def interrupt(frame, event, argument):
        nonlocal lines_left
        lines_left -= event == "line"
        if lines_left == 0:
            raise KeyboardInterrupt
        return interrupt

    new, outcomes, tracer = MLP(1, [2], seed=1), set(), sys.gettrace()
    state = new.state_dict()
    for line in range(1, 10_000):
        model, lines_left = MLP(1, [2], init="zeros"), line
        try:
            sys.settrace(interrupt)
            model.load_state_dict(state)
            break
        except KeyboardInterrupt:
            outcomes.add(tuple(weights(model)))
        finally:
            sys.settrace(tracer)
    assert outcomes == {(0, 0, 0, 0), tuple(weights(new))}


def test_a_weight_replaced_by_a_computed_one_is_refused_and_not_dropped():
    neuron = Neuron(2)
    neuron.w = [w * 0.01 for w in neuron.w]
    with pytest.raises(ValueError, match=r"w\[0\] was computed"):
        neuron.parameters()


def test_train_and_eval_reach_every_module_within():
    model = MLP(1, [1, 1])
    neuron = model.layers[1].neurons[0]
    assert neuron.training and model.eval() is model and not neuron.training
    assert model.train() is model and neuron.training
    with pytest.raises(TypeError, match="call fit"):
        model.train([[0]])
