"""One pattern through a 2-2-1 network whose biases stay at 0: the hand formulas beside autodiff."""

from pathlib import Path

from tinygrad_xor import MLP, SGD, draw_dot, draw_network, fit, half_squared_error, sigmoid

x1, x2 = 0, 1  # the pattern
y = 1  # its target
w1, w3 = 0.1, -0.7  # the weights of the first hidden neuron
w2, w4 = 0.5, 0.3  # of the second
w5, w6 = 0.2, 0.4  # of the output neuron

# By hand, the forward pass.
h1 = sigmoid(w1 * x1 + w3 * x2)
h2 = sigmoid(w2 * x1 + w4 * x2)
output = sigmoid(w5 * h1 + w6 * h2)

# A neuron's delta is the slope of the error, (output - y) ** 2 / 2, in the neuron's weighted sum.
# A sigmoid whose value is s has the slope s * (1 - s).
delta_output = (output - y) * output * (1 - output)
delta_h1 = delta_output * w5 * h1 * (1 - h1)
delta_h2 = delta_output * w6 * h2 * (1 - h2)

# A weight's gradient is its neuron's delta, times the input that the weight multiplies.
by_hand = {
    "w1": delta_h1 * x1,
    "w3": delta_h1 * x2,
    "w2": delta_h2 * x1,
    "w4": delta_h2 * x2,
    "w5": delta_output * h1,
    "w6": delta_output * h2,
}

# By autodiff. parameters() goes neuron by neuron, and gives the weights before the bias.
model = MLP(2, [2, 1], activation="sigmoid", output="sigmoid")
start = {"w1": w1, "w3": w3, "b1": 0, "w2": w2, "w4": w4, "b2": 0, "w5": w5, "w6": w6, "b3": 0}
for p, name in zip(model.parameters(), start):
    p.label = name
    p.data = start[name]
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
