"""Read handwritten digits from their raw pixels, and stop when the validation loss stops falling.

The data are the UCI optical digits (Alpaydin and Kaynak), which scikit-learn ships: 8 by 8 pixels,
each from 0 to 16.
"""

from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split

from tinygrad_xor import MLP, fit, plot_loss

xs, ys = load_digits(return_X_y=True)
# The training rows move the weights, the validation rows decide when to stop, and the test rows
# are held out until the end, to judge the result.
other_xs, test_xs, other_ys, test_ys = train_test_split(xs, ys, test_size=300, random_state=0)
train_xs, validation_xs, train_ys, validation_ys = train_test_split(
    other_xs, other_ys, test_size=300, random_state=0
)

model = MLP(64, [12, 10], seed=0)  # an input for each pixel, and a score for each digit
history = fit(
    model,
    train_xs,
    train_ys,
    loss="cross_entropy",
    lr=0.03,
    batch_size=64,
    validation=(validation_xs, validation_ys),
    patience=3,  # stop after three epochs in a row with no new lowest validation loss
    seed=0,
)
lowest_loss = min(history.validation_loss)
best_epoch = history.validation_loss.index(lowest_loss) + 1  # epochs count from 1
print(f"It stopped after epoch {len(history)}, and went back to the weights of epoch {best_epoch}")

# The network's guess is the digit with the highest score.
guesses = [scores.index(max(scores)) for scores in model.predict(test_xs)]
print(f"held-out accuracy: {accuracy_score(test_ys, guesses):.1%}")

folder = Path("output", "digits")
folder.mkdir(parents=True, exist_ok=True)
plot_loss(history).figure.savefig(folder / "loss.png")
print(f"The curves are in {folder}")
