"""One pattern through a 2-2-1 network whose biases stay at 0: the hand formulas beside autodiff."""

from pathlib import Path

from tinygrad_xor import MLP, SGD, draw_dot, draw_network, fit, half_squared_error, sigmoid

x1, x2, y = 0, 1, 1
w1, w2, w3, w4, w5, w6 = 0.1, 0.5, -0.7, 0.3, 0.2, 0.4

h1, h2 = sigmoid(w1 * x1 + w3 * x2), sigmoid(w2 * x1 + w4 * x2)
o = sigmoid(w5 * h1 + w6 * h2)
d3 = (o - y) * o * (1 - o)
d1, d2 = d3 * w5 * h1 * (1 - h1), d3 * w6 * h2 * (1 - h2)
by_hand = {"w1": d1 * x1, "w3": d1 * x2, "w2": d2 * x1, "w4": d2 * x2, "w5": d3 * h1, "w6": d3 * h2}

model = MLP(2, [2, 1], activation="sigmoid", output="sigmoid")
names = ["w1", "w3", "b1", "w2", "w4", "b2", "w5", "w6", "b3"]
for p, name, start in zip(model.parameters(), names, [w1, w3, 0, w2, w4, 0, w5, w6, 0]):
    p.label, p.data = name, start
weights = [p for p in model.parameters() if p.label in by_hand]

error = half_squared_error(model([x1, x2]), y)
error.backward()
print("gradient    by hand   autodiff")
for p in weights:
    print(f"{p.label:8} {by_hand[p.label]:z10.6f} {p.grad:z10.6f}")

folder = Path("output", "tutorial_2")
folder.mkdir(parents=True, exist_ok=True)
draw_dot(error).write(folder / "graph.svg")
draw_network(model, [x1, x2]).write(folder / "before.svg")
optimizer = SGD(weights, lr=0.25)  # it is not given the biases, so they stay fixed
history = fit(
    model, [[x1, x2]], [y], loss=half_squared_error, optimizer=optimizer, epochs=1000, record=True
)
draw_network(model, [x1, x2]).write(folder / "after.svg")
print(f"\n{history}\n\nPictures are in {folder}")
