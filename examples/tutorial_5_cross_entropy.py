"""A 2-3-1 network with cross-entropy: 1,000 epochs of hand-written NumPy, beside `fit`."""

from pathlib import Path

import numpy as np

from tinygrad_xor import MLP, SGD, draw_network, fit, plot_boundary, plot_loss

RATE = 0.1  # the learning rate
EPOCHS = 1000

xs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
ys = np.array([[0], [1], [1], [0]])

rng = np.random.RandomState(0)
w1, b1 = rng.randn(2, 3), np.zeros(3)  # the hidden layer, with a column for each neuron
w2, b2 = rng.randn(3, 1), np.zeros(1)  # the output layer

# By autodiff, from the same weights. The model keeps a row for each neuron, so we transpose.
model = MLP(2, [3, 1], activation="sigmoid", output="sigmoid")
model.load_state_dict({"0.weight": w1.T, "0.bias": b1, "1.weight": w2.T, "1.bias": b2})
# The tutorial reports the mean cost, but its formulas are the gradient of the sum.
optimizer = SGD(model.parameters(), lr=RATE)
history = fit(model, xs, ys, loss="bce", reduction="sum", optimizer=optimizer, epochs=EPOCHS)


def sigmoid(sums):
    return 1 / (1 + np.exp(-sums))


# By hand.
print("epoch   cost, by hand   cost, by autodiff")
for epoch in range(1, EPOCHS + 1):
    hidden = sigmoid(xs @ w1 + b1)
    outputs = sigmoid(hidden @ w2 + b2)
    if epoch == 1 or epoch % 200 == 0:
        by_hand = -np.mean(ys * np.log(outputs) + (1 - ys) * np.log(1 - outputs))
        by_autodiff = history.loss[epoch - 1] / len(xs)  # the mean, from the sum
        print(f"{epoch:5}   {by_hand:13.9f}   {by_autodiff:17.9f}")

    # A neuron's delta is the slope of the summed cost in the neuron's weighted sum. At the output,
    # the sigmoid's slope cancels the denominator of the cross-entropy's, and a difference is left.
    delta_output = outputs - ys
    delta_hidden = (delta_output @ w2.T) * hidden * (1 - hidden)
    w1 -= RATE * xs.T @ delta_hidden
    b1 -= RATE * delta_hidden.sum(axis=0)
    w2 -= RATE * hidden.T @ delta_output
    b2 -= RATE * delta_output.sum(axis=0)

print("\ninput   output")
for x, output in zip(xs, model.predict(xs)):
    print(f"{x}   {output:.4f}")

folder = Path("output", "tutorial_5")
folder.mkdir(parents=True, exist_ok=True)
draw_network(model).write(folder / "network.svg")
plot_loss(history).figure.savefig(folder / "loss.png")
plot_boundary(model, xs, ys).figure.savefig(folder / "boundary.png")
print(f"\nPictures are in {folder}")
