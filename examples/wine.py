"""Tell three cultivars apart by 13 measurements of their wines, beside scikit-learn's network.

The data are the UCI Wine set (Forina and others), which scikit-learn ships, as a pandas frame.
"""

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from tinygrad_xor import MLP, fit

xs, ys = load_wine(return_X_y=True, as_frame=True)
train_xs, test_xs, train_ys, test_ys = train_test_split(
    xs, ys, test_size=0.3, stratify=ys, random_state=0
)
mean, spread = train_xs.mean(), train_xs.std()
train_xs, test_xs = (train_xs - mean) / spread, (test_xs - mean) / spread

model = MLP(13, [8, 3], seed=0)
fit(model, train_xs, train_ys, loss="cross_entropy", epochs=100)
guesses = [logits.index(max(logits)) for logits in model.predict(test_xs)]

peer = MLPClassifier([8], activation="tanh", learning_rate_init=0.05, random_state=0)
peer.fit(train_xs, train_ys)

print(f"Held-out accuracy on {len(test_ys)} wines")
print(f"  tinygrad_xor   {(test_ys == guesses).mean():.1%}")
print(f"  MLPClassifier  {peer.score(test_xs, test_ys):.1%}")
