"""The 2-2-1 network again, with its biases trained: a bias's gradient is its neuron's delta."""

from pathlib import Path

from tinygrad_xor import MLP, SGD, draw_network, explain, fit, half_squared_error, sigmoid

x1, x2 = 0, 1  # the pattern
y = 1  # its target
w1, w3, b1 = 0.1, -0.7, 0  # the weights and the bias of the first hidden neuron
w2, w4, b2 = 0.5, 0.3, 0  # of the second
w5, w6, b3 = 0.2, 0.4, 0  # of the output neuron

# By hand, the forward pass.
h1 = sigmoid(b1 + w1 * x1 + w3 * x2)
h2 = sigmoid(b2 + w2 * x1 + w4 * x2)
output = sigmoid(b3 + w5 * h1 + w6 * h2)

# A neuron's delta is the slope of the error in the neuron's weighted sum. The bias is simply added
# to that sum, so the error has the same slope in the bias.
delta_output = (output - y) * output * (1 - output)
delta_h1 = delta_output * w5 * h1 * (1 - h1)
delta_h2 = delta_output * w6 * h2 * (1 - h2)
by_hand = {"b1": delta_h1, "b2": delta_h2, "b3": delta_output}

# By autodiff. parameters() goes neuron by neuron, and gives the weights before the bias.
model = MLP(2, [2, 1], activation="sigmoid", output="sigmoid")
start = {"w1": w1, "w3": w3, "b1": b1, "w2": w2, "w4": w4, "b2": b2, "w5": w5, "w6": w6, "b3": b3}
parameters = dict(zip(start, model.parameters()))
for name, p in parameters.items():
    p.label = name
    p.data = start[name]

x = [x1, x2]
error = half_squared_error(model(x), y)
error.label = "E"
error.backward()
print("gradient    by hand   autodiff")
for name, gradient in by_hand.items():
    print(f"{name:8} {gradient:10.6f} {parameters[name].grad:10.6f}")
print(f"\n{explain(error, parameters['b1'])}\n")

folder = Path("output", "tutorial_3")
folder.mkdir(parents=True, exist_ok=True)
draw_network(model, x).write(folder / "before.svg")
optimizer = SGD(model.parameters(), lr=0.25)
history = fit(model, [x], [y], loss=half_squared_error, optimizer=optimizer, epochs=2, record=True)
print(history)
draw_network(model, x).write(folder / "after.svg")
print(f"\nPictures are in {folder}")
