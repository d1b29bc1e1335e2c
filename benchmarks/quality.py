"""Do the defaults of `fit` work? Held-out scores on raw data, and the seeds that solve XOR.

Each figure is the mean and the standard deviation over ten seeds, which choose both the split and
the first weights. The score is accuracy, or R^2 for diabetes. Settings are the defaults, but
for the column that stops early on a fifth of the training rows.

Name some of the data sets, or xor, as arguments to run only those.
"""

import sys
import warnings

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

from tinygrad_xor import MLP, fit

SEEDS = range(10)
DATA = {
    "wine": datasets.load_wine(),
    "cancer": datasets.load_breast_cancer(),
    "diabetes": datasets.load_diabetes(scaled=False),
    "digits": datasets.load_digits(),
}


def ours(xs, ys, test_xs, is_regression, seed, **settings):
    outputs = 1 if is_regression else max(ys) + 1
    model = MLP(xs.shape[1], [32 if outputs == 10 else 8, outputs], seed=seed)
    fit(model, xs, ys, loss="mse" if is_regression else "cross_entropy", seed=seed, **settings)
    predicted = np.array(model.predict(test_xs))
    return predicted if is_regression else predicted.argmax(axis=1)


def by_hand(xs, ys, test_xs, is_regression, seed):
    standardise = StandardScaler().fit(xs).transform
    xs, test_xs = standardise(xs), standardise(test_xs)
    mean, spread = (ys.mean(), ys.std()) if is_regression else (0, 1)
    ys = (ys - mean) / spread if is_regression else ys
    return mean + spread * ours(xs, ys, test_xs, is_regression, seed, scale=False)


def with_patience(xs, ys, test_xs, is_regression, seed):
    return ours(xs, ys, test_xs, is_regression, seed, validation=0.2, patience=20)


def theirs(xs, ys, test_xs, is_regression, seed):
    kind = MLPRegressor if is_regression else MLPClassifier
    return kind(random_state=seed).fit(xs, ys).predict(test_xs)


def solves_xor(seed, in_any_units):
    """In any units, each column gets a factor of 0.001 to 1,000, and half of them a shift too."""
    table = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], float)
    rng = np.random.default_rng(seed)
    factors = 10 ** rng.uniform(-3, 3, 3) if in_any_units else np.ones(3)
    shifts = rng.uniform(-10, 10, 3) * rng.integers(0, 2, 3) * in_any_units
    table = (table + shifts) * factors
    fit(model := MLP(2, [4, 1], seed=seed), table[:, :2], table[:, 2])
    return np.allclose(model.predict(table[:, :2]), table[:, 2], rtol=0, atol=0.1 * factors[2])


warnings.simplefilter("ignore", ConvergenceWarning)
print(f"{'':10}{'raw':>16}{'by hand':>16}{'raw, patience':>16}{'sklearn, raw':>16}")
for name in [name for name in DATA if name in (sys.argv[1:] or DATA)]:
    is_regression = name == "diabetes"
    score = r2_score if is_regression else accuracy_score
    cells = []
    for learner in ours, by_hand, with_patience, theirs:
        scores = []
        for seed in SEEDS:
            xs, test_xs, ys, test_ys = train_test_split(
                DATA[name].data, DATA[name].target, random_state=seed
            )
            scores.append(score(test_ys, learner(xs, ys, test_xs, is_regression, seed)))
        cells.append(f"{np.mean(scores):.3f} ± {np.std(scores):.3f}")
    print(f"{name:10}" + "".join(f"{cell:>16}" for cell in cells), flush=True)

if "xor" in (sys.argv[1:] or ["xor"]):
    for in_any_units, label in (False, "XOR"), (True, "XOR in any units"):
        solved = sum(solves_xor(seed, in_any_units) for seed in range(1000))
        print(f"{label}: {solved} of 1,000 seeds bring all four outputs within a tenth")
