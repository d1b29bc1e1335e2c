"""XOR three ways: one perceptron fails, three together succeed, and a network learns it alone."""

from pathlib import Path

from tinygrad_xor import (
    MLP,
    Perceptron,
    draw_network,
    fit,
    mse,
    plot_boundary,
    plot_loss,
    walkthrough,
)

xs = [[0, 0], [0, 1], [1, 0], [1, 1]]
tables = {"AND": [0, 0, 0, 1], "OR": [0, 1, 1, 1], "NAND": [1, 1, 1, 0], "XOR": [0, 1, 1, 0]}
ys = tables["XOR"]

print("One perceptron draws one straight line:")
gates = {name: Perceptron(2) for name in tables}
for name, gate in gates.items():
    run = gate.fit(xs, tables[name])
    outcome = "learned in" if run.converged else "not learned after"
    print(f"  {name:4} {outcome} {run.epochs} epochs")

print("\nThree of them make XOR = AND(NAND, OR):")
not_both = gates["NAND"].predict(xs)
at_least_one = gates["OR"].predict(xs)
exactly_one = gates["AND"].predict(zip(not_both, at_least_one))
for (a, b), output in zip(xs, exactly_one):
    print(f"  {a} XOR {b} = {output:.0f}")

model = MLP(2, [4, 1], seed=0)
history = fit(model, xs, ys)
print(f"\nBackpropagation finds its own hidden layer, in {model}:")
for (a, b), output in zip(xs, model.predict(xs)):
    print(f"  {a} XOR {b} = {round(output)}   (output {output:z.4f})")

folder = Path("output", "xor")
folder.mkdir(parents=True, exist_ok=True)
draw_network(model, [0, 1]).write(folder / "network.svg")
plot_boundary(model, xs, ys).figure.savefig(folder / "boundary.png")
plot_loss(history).figure.savefig(folder / "loss.png")

# The walkthrough shows a smaller network, and an untrained one: once the error is 0, so is every
# gradient, and there is nothing to see.
untrained = MLP(2, [2, 1], seed=0)
error = mse(untrained([1, 1]), 0)  # 1 XOR 1 should be 0
error.label = "error"
walkthrough(error).write(folder / "walkthrough.html")
print(f"\nIn {folder.resolve()}:\n  network.svg  boundary.png  loss.png  walkthrough.html")
