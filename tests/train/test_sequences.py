"""A model gets each row as it was given: tokens, sequences of any length, lists of vectors."""

import numpy as np
import pytest
from support import weights, within

from tinygrad_xor import Adam, Embedding, Module, Neuron, Value, fit

SENTENCES = [[0], [1], [0, 1], [2, 1], [2, 2, 0], [1, 0, 1]]
TOTALS = [sum([0.5, -1.0, 2.0][token] for token in sentence) for sentence in SENTENCES]


class Bag(Module):
    def __init__(self):
        self.table = Embedding(3, 1, seed=0)

    def __call__(self, tokens):
        return sum(self.table(token)[0] for token in tokens)


class PlainBag(Module):
    def __init__(self):
        self.table = [Value(0) for _ in range(3)]

    def __call__(self, tokens):
        return sum(self.table[token] for token in tokens)


class Steps(Module):
    def __init__(self):
        self.neuron = Neuron(2, activation="linear", seed=0)

    def __call__(self, vectors):
        return [self.neuron(vector) for vector in vectors]


@pytest.mark.parametrize("kind", [Bag, PlainBag])
def test_sentences_of_several_lengths_train(kind):
    fit(model := kind(), SENTENCES, TOTALS)
    assert weights(model) == within([0.5, -1, 2], 1e-6)


def test_an_embedding_takes_one_trace_for_each_length_and_gives_the_eager_run(traces):
    runs = [fit(Bag(), SENTENCES, TOTALS, epochs=5, jit=jit) for jit in (False, True)]
    assert runs[1].loss == within(runs[0].loss, 1e-12)
    assert (len(traces), runs[1].why_eager) == (3, "")


def test_rows_of_vectors_train_with_a_target_for_each():
    cube = np.random.default_rng(0).normal(size=(4, 3, 2))
    for xs in cube, [row[: 1 + i % 3] for i, row in enumerate(cube)]:
        fit(model := Steps(), xs, [row @ [2, -1] + 0.5 for row in xs])
        assert weights(model) == within([2, -1, 0.5], 1e-6)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize(("token", "error"), [(3, IndexError), (-1, IndexError), (0.5, TypeError)])
def test_a_bad_token_is_refused_by_its_row_with_nothing_changed(token, error, jit):
    model, xs, ys = Bag(), [*SENTENCES * 9, [0, token]], [*TOTALS * 9, 0]
    optimizer = Adam(model.parameters())
    before = weights(model), optimizer.state_dict()
    with pytest.raises(error, match=f"xs row 54: .*{token}"):
        fit(model, xs, ys, optimizer=optimizer, batch_size=1, seed=0, jit=jit)
    with pytest.raises(error, match="validation xs row 54"):
        fit(model, SENTENCES, TOTALS, validation=(xs, ys), jit=jit)
    with pytest.raises(error, match="xs row 54"):
        model.predict(xs)
    assert (weights(model), optimizer.state_dict()) == before


def test_a_sequence_with_too_few_targets_is_named():
    with pytest.raises(ValueError, match=r"ys row 1.*2 outputs, got 1"):
        fit(Steps(), [[[0, 1]], [[0, 1], [1, 1]]], [[1], [1]])


def test_a_row_that_holds_itself_is_refused():
    row = []
    row.append(row)
    with pytest.raises(ValueError, match="xs row 0"):
        Bag().predict([row])
