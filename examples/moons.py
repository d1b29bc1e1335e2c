"""Classify two interleaved half circles, and draw the boundary. Needs scikit-learn for the data."""

from pathlib import Path

from sklearn.datasets import make_moons

from tinygrad_xor import MLP, fit, plot_boundary

xs, ys = make_moons(400, noise=0.15, random_state=0)
train, test = slice(200), slice(200, None)

model = MLP(2, [8, 1], output="sigmoid", seed=0)
fit(model, xs[train], ys[train], loss="bce", epochs=200)
right = [round(p) == y for p, y in zip(model.predict(xs[test]), ys[test])]
print(f"held-out accuracy: {sum(right) / len(right):.1%}")

folder = Path("output", "moons")
folder.mkdir(parents=True, exist_ok=True)
plot_boundary(model, xs[train], ys[train]).figure.savefig(folder / "boundary.png")
print(f"The picture is in {folder}")
