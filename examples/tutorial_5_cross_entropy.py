"""A 2-3-1 network with cross-entropy: 1,000 epochs of hand-written NumPy, beside `fit`."""

from pathlib import Path

import numpy as np

from tinygrad_xor import MLP, SGD, draw_network, fit, plot_boundary, plot_loss

xs, ys = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0], [1], [1], [0]])
rng = np.random.RandomState(0)
w1, b1, w2, b2 = rng.randn(2, 3), np.zeros(3), rng.randn(3, 1), np.zeros(1)

model = MLP(2, [3, 1], activation="sigmoid", output="sigmoid")
model.load_state_dict({"0.weight": w1.T, "0.bias": b1, "1.weight": w2.T, "1.bias": b2})
# The tutorial reports the mean cost, but its formulas are the gradient of the sum.
optimizer = SGD(model.parameters(), lr=0.1)
history = fit(model, xs, ys, loss="bce", reduction="sum", optimizer=optimizer, epochs=1000)

print("epoch   cost, by hand   cost, by autodiff")
for epoch in range(1, 1001):
    a = 1 / (1 + np.exp(-(xs @ w1 + b1)))
    p = 1 / (1 + np.exp(-(a @ w2 + b2)))
    if epoch == 1 or epoch % 200 == 0:
        cost = -np.mean(ys * np.log(p) + (1 - ys) * np.log(1 - p))
        print(f"{epoch:5}   {cost:13.9f}   {history.loss[epoch - 1] / 4:17.9f}")
    d2 = p - ys
    d1 = (d2 @ w2.T) * a * (1 - a)
    w1, b1 = w1 - 0.1 * xs.T @ d1, b1 - 0.1 * d1.sum(axis=0)
    w2, b2 = w2 - 0.1 * a.T @ d2, b2 - 0.1 * d2.sum(axis=0)

print("\ninput   output")
for x, output in zip(xs, model.predict(xs)):
    print(f"{x}   {output:.4f}")
folder = Path("output", "tutorial_5")
folder.mkdir(parents=True, exist_ok=True)
draw_network(model).write(folder / "network.svg")
plot_loss(history).figure.savefig(folder / "loss.png")
plot_boundary(model, xs, ys).figure.savefig(folder / "boundary.png")
print(f"\nPictures are in {folder}")
