"""Count the seeds for which `fit`, with its defaults, brings all four XOR outputs within 0.1."""

from tinygrad_xor import MLP, fit

XS, YS = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
SEEDS = range(1000)

failed = []
for seed in SEEDS:
    model = MLP(2, [4, 1], seed=seed)
    fit(model, XS, YS)
    if any(abs(output - y) >= 0.1 for output, y in zip(model.predict(XS), YS, strict=True)):
        failed.append(seed)
print(f"{len(SEEDS) - len(failed)} of {len(SEEDS)} seeds solve XOR. Failed: {failed}")
