"""Tell three cultivars apart by 13 measurements of their wines, beside scikit-learn's network.

The data are the UCI Wine set (Forina and others), which scikit-learn ships, as a pandas frame.
The measurements range from 0.1 to 1,680. `fit` takes them as they are, while scikit-learn's network
needs a `StandardScaler` in front of it.
"""

from sklearn.datasets import load_wine
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tinygrad_xor import MLP, fit

xs, ys = load_wine(return_X_y=True, as_frame=True)
train_xs, test_xs, train_ys, test_ys = train_test_split(
    xs, ys, test_size=0.3, stratify=ys, random_state=0
)

model = MLP(13, [8, 3], seed=0)  # an input for each measurement, and a score for each cultivar
fit(model, train_xs, train_ys, loss="cross_entropy", epochs=100)
# The network's guess is the cultivar with the highest score.
guesses = [scores.index(max(scores)) for scores in model.predict(test_xs)]

network = MLPClassifier([8], activation="tanh", learning_rate_init=0.05, random_state=0)
pipeline = make_pipeline(StandardScaler(), network)
pipeline.fit(train_xs, train_ys)
their_guesses = pipeline.predict(test_xs)

print(f"Held-out accuracy on {len(test_ys)} wines")
print(f"  tinygrad_xor   {accuracy_score(test_ys, guesses):.1%}")
print(f"  MLPClassifier  {accuracy_score(test_ys, their_guesses):.1%}")
