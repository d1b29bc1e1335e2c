"""All four patterns at once: one step of the matrix formulas, beside one step of `fit`."""

from pathlib import Path

import numpy as np

from tinygrad_xor import MLP, SGD, draw_network, fit

xs, ys = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
hidden = np.array([[0.5, -0.4], [0.3, 0.1], [-0.2, 0.4]])  # rows: bias, x1, x2
output = np.array([0.2, -0.3, 0.7])  # bias, h1, h2

model = MLP(2, [2, 1], activation="sigmoid", output="sigmoid")
model.layers[0].load_state_dict({"weight": hidden[1:].T, "bias": hidden[0]})
model.layers[1].load_state_dict({"weight": [output[1:]], "bias": output[:1]})
folder = Path("output", "tutorial_4")
folder.mkdir(parents=True, exist_ok=True)
draw_network(model).write(folder / "before.svg")


def forward() -> tuple[np.ndarray, np.ndarray]:
    h = 1 / (1 + np.exp(-np.c_[np.ones(4), xs] @ hidden))
    return h, 1 / (1 + np.exp(-np.c_[np.ones(4), h] @ output))


h, before = forward()
delta_output = (ys - before) * before * (1 - before)
delta_hidden = np.outer(delta_output, output[1:]) * h * (1 - h)
output += 0.5 * np.c_[np.ones(4), h].T @ delta_output
hidden += 0.5 * np.c_[np.ones(4), xs].T @ delta_hidden

# The matrix products add the four rows up, so the loss is their sum and not their mean.
optimizer = SGD(model.parameters(), lr=0.5)
fit(model, xs, ys, loss="half_squared_error", reduction="sum", optimizer=optimizer, epochs=1)
draw_network(model).write(folder / "after.svg")

print("input   before   after, by hand   after, by autodiff")
for x, old, by_hand, ours in zip(xs, before, forward()[1], model.predict(xs)):
    print(f"{x}   {old:6.3f}   {by_hand:14.6f}   {ours:18.6f}")
print(f"\nPictures are in {folder}")
