"""All four patterns at once: one step of the matrix formulas, beside one step of `fit`."""

from pathlib import Path

import numpy as np

from tinygrad_xor import MLP, SGD, draw_network, fit

RATE = 0.5  # the learning rate

xs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
ys = np.array([0, 1, 1, 0])
hidden_weights = np.array([[0.5, -0.4], [0.3, 0.1], [-0.2, 0.4]])  # rows: bias, x1, x2
output_weights = np.array([0.2, -0.3, 0.7])  # bias, h1, h2

# The model starts from the same weights. It keeps a row for each neuron, so we transpose.
model = MLP(2, [2, 1], activation="sigmoid", output="sigmoid")
model.layers[0].load_state_dict({"weight": hidden_weights[1:].T, "bias": hidden_weights[0]})
model.layers[1].load_state_dict({"weight": [output_weights[1:]], "bias": output_weights[:1]})


def sigmoid(sums):
    return 1 / (1 + np.exp(-sums))


def with_ones(inputs):
    """Put a column of ones in front, so that a bias is a weight like any other."""
    return np.column_stack([np.ones(len(inputs)), inputs])


def forward(hidden_weights, output_weights):
    """Return the hidden layer's activations and the outputs, with a row for each pattern."""
    hidden = sigmoid(with_ones(xs) @ hidden_weights)
    outputs = sigmoid(with_ones(hidden) @ output_weights)
    return hidden, outputs


# One step by hand. These deltas start from target minus output, so they already point downhill,
# and the step adds them.
hidden, before = forward(hidden_weights, output_weights)
delta_output = (ys - before) * before * (1 - before)
delta_hidden = np.outer(delta_output, output_weights[1:]) * hidden * (1 - hidden)
output_weights += RATE * with_ones(hidden).T @ delta_output
hidden_weights += RATE * with_ones(xs).T @ delta_hidden
_, after = forward(hidden_weights, output_weights)

folder = Path("output", "tutorial_4")
folder.mkdir(parents=True, exist_ok=True)
draw_network(model).write(folder / "before.svg")

# One step by autodiff. The matrix products add the four rows up, so the loss is their sum and not
# their mean.
optimizer = SGD(model.parameters(), lr=RATE)
fit(model, xs, ys, loss="half_squared_error", reduction="sum", optimizer=optimizer, epochs=1)
draw_network(model).write(folder / "after.svg")

print("input   before   after, by hand   after, by autodiff")
for x, old, by_hand, by_autodiff in zip(xs, before, after, model.predict(xs)):
    print(f"{x}   {old:6.3f}   {by_hand:14.6f}   {by_autodiff:18.6f}")
print(f"\nPictures are in {folder}")
