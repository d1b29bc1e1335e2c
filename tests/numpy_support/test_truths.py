"""A comparison gives NumPy's truth or Python's bool, whichever it gives on plain numbers."""

import random

import numpy as np
import pytest

import tinygrad_xor as tx
from tinygrad_xor import Value, grad, hessian, jacobian, jvp, primitive, value_and_grad

# In these forms, @ stands for a number, ? for a truth, and # for an array of two numbers.
FORMS = {
    "@": [
        *["(@ + @)", "(@ * @)", "(-@)", "abs(@)", "(@ ** 2)", "(@ * np.float64(0.5))"],
        *["(np.float64(0.5) - @)", "max(@, @)"],
        *["np.tanh(@)", "np.abs(@)", "tx.tanh(@)", "tx.maximum(@, @)", "tx.dot(#, #)"],
        *["np.maximum(@, @)", "np.clip(@, -1, 1)", "np.where(?, @, @)", "np.where(?, @, 0)"],
        *["#[0]", "#.sum()", "np.mean(#)", "(# @@ #)", "np.asarray(#)[1]", "#.tolist()[0]"],
        *["(? * @)", "(@ * ?)", "(~? * @)", "((? + ?) * @)", "((? - ?) * @)", "(@ if ? else @)"],
        *["(@ if ? is True else @)"],
    ],
    "?": ["(@ > @)", "(@ <= 0.3)", "(0.3 < @)", "(@ != 0.3)", "(? & ?)", "(? | ?)", "(# > 0)[0]"],
    "#": [
        *["np.stack([@, @])", "(# * @)", "(@ - data)", "np.tanh(#)", "tx.tanh(#)", "#[::-1]"],
        *["np.where(~(# > @), #, 0.0)", "(((# > 0) + (# > 0.5)) * #)", "np.maximum(@, #)"],
        *["np.pad(#, 1)[:2]", "np.vectorize(count)(#)"],
    ],
}
ENDS = {"@": ["x[0]", "x[1]"], "?": ["(x[0] > 0)", "(x[1] > 0)"], "#": ["(x[0] * data)"]}
NAMES = {"np": np, "tx": tx, "data": np.array([0.7, -1.1])}
NAMES["count"] = lambda v: v * ((v > 0) + (v > -5))
KINDS = {
    "array": np.array,
    "NumPy's scalars": lambda x: list(map(np.float64, x)),
    "Python's floats": list,
    "one of each": lambda x: [x[0], np.float64(x[1])],
}


def program(rng, form, depth):
    choices = FORMS if depth else ENDS
    pieces = [
        "".join(program(rng, rng.choice(choices[c]), depth - 1) if c in FORMS else c for c in piece)
        for piece in form.split("@@")  # which is the product of matrices
    ]
    return "@".join(pieces)


@pytest.mark.filterwarnings("ignore:Bitwise inversion")  # Python 3.12 frowns on ~True
@pytest.mark.parametrize("kind", KINDS)
def test_a_transform_never_changes_a_program_with_masks(kind):
    rng = random.Random(0)
    compared = refused = 0
    for _ in range(500):
        source = program(rng, "@ + ~? * @ + (? + ?) * @", depth=rng.choice([1, 2, 3]))
        f = eval(f"lambda x: {source}", NAMES)
        x = KINDS[kind]([rng.uniform(-2, 2), rng.uniform(-2, 2)])
        try:
            expected = f(x)
        except TypeError:  # NumPy does not subtract truths
            continue
        try:
            value, _ = value_and_grad(f)(x)
        except TypeError:  # np.vectorize wants plain numbers throughout, if its first one is plain
            assert "vectorize" in source, (source, x)
            refused += 1
        else:
            assert value == pytest.approx(expected, rel=1e-9), (source, x)
            compared += 1
    assert compared > 300 and refused < 10


def huber(r):
    return np.where(~(abs(r) > 1), r * r / 2, abs(r) - 0.5)


def test_every_derivative_of_a_huber_loss_that_is_written_with_a_tilde():
    five = np.float64(5)
    assert value_and_grad(huber)(five) == jvp(huber, five, 1) == (4.5, 1)
    assert value_and_grad(lambda x: huber(x[0]))(np.array([5.0]))[0] == 4.5
    assert value_and_grad(huber)(np.array(5.0)) == (4.5, 1)
    assert (jacobian(huber)(five), hessian(huber)(five), grad(grad(huber))(five)) == (1, 0, 0)


def test_a_python_float_keeps_its_bools_beside_numpy():
    def f(x):
        from_numpy = np.exp(x) + np.stack([x, x]).sum() + np.maximum(x, 0) + (x * np.ones(2))[0]
        from_numpy += np.block([[x, x]]).sum() + np.positive(x)
        return 0 * from_numpy + ((x > 0) - (x < 0)) * x + ((x > 0) + (x > 1)) * x

    assert value_and_grad(f)(2.0) == (6, 3)


@pytest.mark.parametrize(
    "first", [lambda x: np.asarray(x)[0], np.sum, lambda x: np.dot([1, 0], x), np.max]
)
def test_numpy_may_take_a_list_without_asking_us(first):
    assert value_and_grad(lambda x: huber(first(x)))([5.0, 0.0]) == (4.5, [1, first is np.sum])


def test_a_loop_written_by_hand_gets_numpys_truths_too():
    w = Value(5)
    small = np.abs(w) < 1
    loss = small * w * w / 2 + ~small * (np.abs(w) - 0.5)
    loss.backward()
    assert (loss.data, w.grad) == (4.5, 1)


def test_a_leaf_stays_itself_and_compares_as_before_after_numpy_has_had_it():
    w = Value(5)
    assert np.stack([w, w])[0] is np.array([w])[0] is w
    assert (w > 0) is True


def test_the_entries_of_an_array_show_their_gradients():
    hidden = np.tanh(np.zeros(2) * Value(1))
    entries = hidden.tolist()
    (hidden @ [2, 3]).backward()
    assert [entries[0].grad, hidden[1].grad] == [2, 3]


def test_the_partials_of_a_primitive_get_pythons_bools():
    size = primitive("size", abs, lambda x, out: (x > 0) - (x < 0))
    assert hessian(lambda x: size(x[0]) ** 3)(np.array([-2.0])).tolist() == [[12]]
