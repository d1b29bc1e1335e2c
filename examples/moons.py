"""Classify two interleaved half circles, and draw the boundary. Needs scikit-learn for the data."""

from pathlib import Path

from sklearn.datasets import make_moons
from sklearn.metrics import accuracy_score

from tinygrad_xor import MLP, fit, plot_boundary

xs, ys = make_moons(400, noise=0.15, random_state=0)
train_xs, test_xs = xs[:200], xs[200:]
train_ys, test_ys = ys[:200], ys[200:]

# The sigmoid makes the output a probability of class 1, and binary cross-entropy is its loss.
model = MLP(2, [8, 1], output="sigmoid", seed=0)
fit(model, train_xs, train_ys, loss="bce", epochs=200)

guesses = [round(probability) for probability in model.predict(test_xs)]
print(f"held-out accuracy: {accuracy_score(test_ys, guesses):.1%}")

folder = Path("output", "moons")
folder.mkdir(parents=True, exist_ok=True)
plot_boundary(model, train_xs, train_ys).figure.savefig(folder / "boundary.png")
print(f"The picture is in {folder}")
