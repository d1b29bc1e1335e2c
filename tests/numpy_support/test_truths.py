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


def program(rng, form, depth, forms=FORMS, ends=ENDS):
    def fill(c):
        choices = forms if depth else ends
        return program(rng, rng.choice(choices[c]), depth - 1, forms, ends) if c in forms else c

    pieces = ["".join(map(fill, piece)) for piece in form.split("@@")]  # @@ is NumPy's @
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


# Ways to show NumPy the numbers a and b, each of which gives an array `v` of two.
HANDOVERS = [
    *["np.array([a, b])", "np.asarray((a, b)) * 2", "np.full(2, a)", "np.array([a, b]) + x[0]"],
    *["np.concatenate([np.array([a]), x[0] * data[:1]])", "np.stack([a, b]).astype(object)"],
    *[
        "np.stack([a, b]).astype(object) * x[1]",
        "np.stack(arrays=[a, b])",
        "[a, b] * (x[0] * data)",
    ],
    *["np.clip(x[0] * data, a_min=a, a_max=None)", "np.append(x[0], values=b)"],
    *["np.pad(x[0] * data[:1], (0, 1), constant_values=a)", "(x[0] * data).clip(a)"],
    *["written(x[0] * data, a, b)", "filled(x[0] * data, a)", "tx.softmax([[a, b]], axis=1)[0]"],
    *["np.linalg.solve(np.diag(data), np.stack([a, b]))", "tx.vmap(lambda row: a)(data)"],
]
AFTERWARDS = {**FORMS, "#": [form for form in FORMS["#"] if "vectorize" not in form]}
AFTERWARDS["@"] = [form for form in FORMS["@"] if "is True" not in form]  # only a bool is True
NAMED = {
    "@": ["a", "b", "v[0]", "v[1]"],
    "?": ["(a > 0)", "(b > 0)", "(v[0] > 0)"],
    "#": ["(a * data)"],
}


def written(array, a, b):
    array[0] = a
    array[1:] = [b]
    return array


def filled(array, a):
    array.fill(a)
    return array[::-1]


@pytest.mark.filterwarnings("ignore:Bitwise inversion", "ignore:.*eagerly")
@pytest.mark.parametrize("handover", HANDOVERS)
def test_numbers_that_numpy_has_seen_compare_as_on_floats_or_raise(handover):
    rng = random.Random(0)
    compared = 0
    for _ in range(60):
        form = rng.choice(["@", "~? * @", "(? + ?) * @", "(? - ?) * @", "(? * ? + ?) * @"])
        source = program(rng, form, rng.choice([0, 1, 2]), AFTERWARDS, NAMED)
        then = f"lambda a, b: (lambda v: {source})({handover})"
        f = eval(
            f"lambda x: ({then})(x[0] * 2, x[1] - 1)",
            NAMES | {"written": written, "filled": filled},
        )
        x = rng.choice(list(KINDS.values()))([rng.uniform(-2, 2), rng.uniform(-2, 2)])
        try:
            expected = f(x)
        except TypeError:  # NumPy does not subtract truths
            continue
        try:
            value, _ = value_and_grad(f)(x)
        except TypeError as error:
            assert "could be either" in str(error), (source, x)
        else:
            assert value == pytest.approx(expected, rel=1e-9), (source, x)
            compared += 1
    assert compared >= 10


def after_np_array(then):
    def f(x):
        a, b = x
        np.array([a, b])
        return then(a, b)

    return f


@pytest.mark.parametrize(
    "then",
    [
        lambda a, b: ((a > 0) + (b > 0)) * a,
        lambda a, b: (True + (b > 0)) * a,
        lambda a, b: ~((a > 0) & (b > 0)) * a,
        lambda a, b: ~((a > 0) * b > 0) * a,
    ],
)
def test_what_depends_on_whose_truth_it_is_raises_with_the_cure(then):
    with pytest.raises(TypeError, match=r"int\(a > 0\) \+ int\(b > 0\).*np.stack"):
        grad(after_np_array(then))([1.0, 2.0])


@pytest.mark.parametrize(
    "then",
    [
        lambda a, b: a if a > 0 and not b < 0 else b,
        lambda a, b: ((a > 0) - (a < 0)) * b + (int(a > 0) + int(b > 0)) * a,
        lambda a, b: sum([a > 0, b > 0]) * a + (1 - (a > 5)) * b + 0.5 * (a > 0) + float(a > 0),
        lambda a, b: np.where((a > 0) ^ (b > 0) | (a > 5), a, b) + tx.where(a > 0, a, b),
        lambda a, b: np.stack([a, b])[np.array([a > 5, b > 0])].sum(),
        lambda a, b: ((a > 0) * np.ones(2) * a).sum() + ((a > 0) == (b > 0)) * b,
        lambda a, b: np.sign(a) * np.rint(b) * np.logical_and(a, b) * [a, b][int(a > 0)],
        lambda a, b: np.sum(np.stack([a, b])[a > 0]) + {True: a, False: b}[a > 0],
        lambda a, b: (a > 0) / 2 * a + (-1) ** (a > 0) * b + max(a > 5, b > 0) * a,
    ],
)
def test_what_means_the_same_for_both_kinds_of_truth_works(then):
    f = after_np_array(then)
    assert value_and_grad(f)([1.0, 2.0])[0] == f([1.0, 2.0])


def test_a_keyword_or_a_write_leaves_a_python_float_its_bools():
    def f(a):
        v = written(np.stack(arrays=[a, a]), a, a)
        return ((a > 0) + (a > 1)) * a + ~(v[0] > 0) * a

    assert value_and_grad(f)(2.0) == (4, 2)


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
    with pytest.raises(TypeError, match="could be either"):
        grad(lambda x: huber(first(x)))([5.0, 0.0])
    value, slopes = value_and_grad(lambda x: huber(first(np.stack(x))))([5.0, 0.0])
    assert (value, slopes) == (4.5, [1, first is np.sum])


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
