"""The perceptron rule by hand, beside `Perceptron.fit`, for the three gates that make XOR."""

from pathlib import Path

from tinygrad_xor import Perceptron, draw_network, plot_boundary

xs = [[0, 0], [0, 1], [1, 0], [1, 1]]
folder = Path("output", "tutorial_1")
folder.mkdir(parents=True, exist_ok=True)

print("gate  epochs   by hand: w1, w2, b   Perceptron: w1, w2, b")
for name, ys in {"NAND": [1, 1, 1, 0], "OR": [0, 1, 1, 1], "AND": [0, 0, 0, 1]}.items():
    gate = Perceptron(2)
    run = gate.fit(xs, ys, lr=0.1)

    w1 = w2 = b = 0.0
    for (x1, x2), y in list(zip(xs, ys)) * run.epochs:
        error = y - (1 if b + w1 * x1 + w2 * x2 >= 0 else 0)
        w1, w2, b = w1 + 0.1 * error * x1, w2 + 0.1 * error * x2, b + 0.1 * error

    ours = " ".join(f"{p:5.1f}" for p in gate.parameters())
    print(f"{name:4}  {run.epochs:6}    {w1:5.1f} {w2:5.1f} {b:5.1f}       {ours}")
    draw_network(gate).write(folder / f"{name}.svg")
    plot_boundary(gate, xs, ys).figure.savefig(folder / f"{name}.png")

print(f"\nAND's bias is really {gate.b.data}. Only that rounding makes (1, 0) give 0.")
print(f"Pictures are in {folder}")
