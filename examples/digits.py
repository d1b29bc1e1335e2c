"""Read handwritten digits from their raw pixels, and stop when the validation loss stops falling.

The data are the UCI optical digits (Alpaydin and Kaynak), which scikit-learn ships: 8 by 8 pixels,
each from 0 to 16.
"""

from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from tinygrad_xor import MLP, fit, plot_loss

xs, ys = load_digits(return_X_y=True)
xs, test_xs, ys, test_ys = train_test_split(xs, ys, test_size=300, random_state=0)
xs, other_xs, ys, other_ys = train_test_split(xs, ys, test_size=300, random_state=0)

model = MLP(64, [12, 10], seed=0)
history = fit(
    model,
    xs,
    ys,
    loss="cross_entropy",
    lr=0.03,
    batch_size=64,
    validation=(other_xs, other_ys),
    patience=3,
    seed=0,
)
best = history.validation_loss.index(min(history.validation_loss)) + 1
print(f"It stopped after epoch {len(history)}, and went back to the weights of epoch {best}")

guesses = [scores.index(max(scores)) for scores in model.predict(test_xs)]
print(f"held-out accuracy: {(test_ys == guesses).mean():.1%}")

folder = Path("output", "digits")
folder.mkdir(parents=True, exist_ok=True)
plot_loss(history).figure.savefig(folder / "loss.png")
print(f"The curves are in {folder}")
