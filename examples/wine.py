"""Tell three cultivars apart by 13 measurements of their wines, beside scikit-learn's network.

The data are the UCI Wine set (Forina and others), which scikit-learn ships, as a pandas frame.
Their columns range from 0.1 to 1,680. `fit` sees to that itself, where the peer needs a scaler.
"""

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tinygrad_xor import MLP, fit

xs, ys = load_wine(return_X_y=True, as_frame=True)
train_xs, test_xs, train_ys, test_ys = train_test_split(
    xs, ys, test_size=0.3, stratify=ys, random_state=0
)

model = MLP(13, [8, 3], seed=0)
fit(model, train_xs, train_ys, loss="cross_entropy", epochs=100)
guesses = [logits.index(max(logits)) for logits in model.predict(test_xs)]

network = MLPClassifier([8], activation="tanh", learning_rate_init=0.05, random_state=0)
peer = make_pipeline(StandardScaler(), network).fit(train_xs, train_ys)

print(f"Held-out accuracy on {len(test_ys)} wines")
print(f"  tinygrad_xor   {(test_ys == guesses).mean():.1%}")
print(f"  MLPClassifier  {peer.score(test_xs, test_ys):.1%}")
