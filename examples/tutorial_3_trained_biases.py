"""The 2-2-1 network again, with its biases trained: a bias's gradient is its neuron's delta."""

from pathlib import Path

from tinygrad_xor import MLP, SGD, draw_network, explain, fit, half_squared_error, sigmoid

x, y = [0, 1], 1
start = {
    "w1": 0.1,
    "w3": -0.7,
    "b1": 0,
    "w2": 0.5,
    "w4": 0.3,
    "b2": 0,
    "w5": 0.2,
    "w6": 0.4,
    "b3": 0,
}
model = MLP(2, [2, 1], activation="sigmoid", output="sigmoid")
named = dict(zip(start, model.parameters()))
for name, p in named.items():
    p.label, p.data = name, start[name]

h1, h2 = sigmoid(start["w3"]), sigmoid(start["w4"])  # x1 is 0, x2 is 1, and the biases are 0
o = sigmoid(start["w5"] * h1 + start["w6"] * h2)
d3 = (o - y) * o * (1 - o)
by_hand = {"b1": d3 * start["w5"] * h1 * (1 - h1), "b2": d3 * start["w6"] * h2 * (1 - h2), "b3": d3}

error = half_squared_error(model(x), y)
error.label = "E"
error.backward()
print("gradient    by hand   autodiff")
for name, gradient in by_hand.items():
    print(f"{name:8} {gradient:10.6f} {named[name].grad:10.6f}")
print(f"\n{explain(error, named['b1'])}\n")

folder = Path("output", "tutorial_3")
folder.mkdir(parents=True, exist_ok=True)
draw_network(model, x).write(folder / "before.svg")
optimizer = SGD(model.parameters(), lr=0.25)
print(fit(model, [x], [y], loss=half_squared_error, optimizer=optimizer, epochs=2, record=True))
draw_network(model, x).write(folder / "after.svg")
print(f"\nPictures are in {folder}")
