"""The perceptron rule by hand, beside `Perceptron.fit`, for the three gates that make XOR."""

from pathlib import Path

from tinygrad_xor import Perceptron, draw_network, plot_boundary

RATE = 0.1  # the learning rate

xs = [[0, 0], [0, 1], [1, 0], [1, 1]]
tables = {"NAND": [1, 1, 1, 0], "OR": [0, 1, 1, 1], "AND": [0, 0, 0, 1]}


def train_by_hand(ys, epochs):
    """Return w1, w2 and b. A wrong answer moves each weight by RATE * error * its input."""
    w1 = w2 = b = 0.0
    for _ in range(epochs):
        for (x1, x2), y in zip(xs, ys):
            output = 1 if b + w1 * x1 + w2 * x2 >= 0 else 0
            error = y - output
            w1 += RATE * error * x1
            w2 += RATE * error * x2
            b += RATE * error
    return w1, w2, b


def as_columns(weights):
    return " ".join(f"{weight:5.1f}" for weight in weights)


folder = Path("output", "tutorial_1")
folder.mkdir(parents=True, exist_ok=True)

print("gate  epochs   by hand: w1, w2, b   Perceptron: w1, w2, b")
gates = {name: Perceptron(2) for name in tables}
for name, gate in gates.items():
    ys = tables[name]
    run = gate.fit(xs, ys, lr=RATE)
    by_hand = train_by_hand(ys, run.epochs)
    print(
        f"{name:4}  {run.epochs:6}    {as_columns(by_hand)}       {as_columns(gate.parameters())}"
    )
    draw_network(gate).write(folder / f"{name}.svg")
    plot_boundary(gate, xs, ys).figure.savefig(folder / f"{name}.png")

# With a bias of exactly -0.2, the sum for (1, 0) would be 0, and a sum of 0 gives the output 1.
bias = gates["AND"].b.data
print(f"\nAND's bias is really {bias}. Only that rounding makes (1, 0) give 0.")
print(f"Pictures are in {folder}")
