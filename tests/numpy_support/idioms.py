"""A hundred lines of everyday scientific NumPy. Each is a function of six numbers, x."""
# ruff: noqa: E501

import numpy as np
from scipy import linalg, special, stats

RNG = np.random.default_rng(0)
A, t, y = RNG.normal(size=(6, 6)), np.linspace(0.1, 2, 6), RNG.normal(size=6)
labels, counts = np.array([1, 0, 0, 1, 1, 0]), np.array([2, 0, 5, 1, 3, 7])


def kernel(x):
    return np.exp(x[0] - np.subtract.outer(t, t) ** 2 / np.exp(x[1])) + x[2] ** 2 * np.eye(6)


def softmax(z):
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def distances(x):
    points = x.reshape(3, 2)
    i, j = np.triu_indices(3, k=1)
    return np.linalg.norm(points[i] - points[j], axis=1)


def cross_entropy(x):
    p = np.clip(1 / (1 + np.exp(-A @ x)), 1e-7, 1 - 1e-7)
    return -np.mean(labels * np.log(p) + (1 - labels) * np.log(1 - p))


def gaussian_process(x):
    lower = np.linalg.cholesky(kernel(x))
    alpha = np.linalg.solve(lower.T, np.linalg.solve(lower, y))
    return 0.5 * y @ alpha + np.log(np.diag(lower)).sum()


def kalman_update(x):
    covariance, h = np.diag(np.exp(x[:3])), A[:2, :3]
    gain = covariance @ h.T @ np.linalg.inv(h @ covariance @ h.T + np.eye(2))
    return x[3:] + gain @ (y[:2] - h @ x[3:])


def predator_and_prey(x):
    state = np.array([1.0, 0.5])
    for _ in range(5):
        u, v = state
        state = state + 0.1 * np.array([x[0] * u - x[1] * u * v, x[2] * u * v - x[3] * v])
    return state


def heat_equation(x):
    u = x.copy()
    for _ in range(3):
        u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u**2


def filled_like(x):
    out = np.empty_like(x)
    out[x > 0], out[x <= 0] = np.sqrt(x[x > 0]), -x[x <= 0]
    return out


def filled_zeros(x):
    out = np.zeros(6)
    for i in range(1, 6):
        out[i] = 0.9 * out[i - 1] + x[i]
    return out


def forward_algorithm(x):
    moves, log_p = np.log(softmax(x[:4].reshape(2, 2))), np.log([0.5, 0.5])
    for seen in y:
        log_p = np.logaddexp.reduce(log_p[:, None] + moves, axis=0) - (seen - x[4:]) ** 2
    return np.logaddexp(*log_p)


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


# fmt: off
IDIOMS = {
    # Statistics
    "least squares": lambda x: np.sum((A @ x - y) ** 2),
    "ridge and lasso": lambda x: np.mean(np.square(A.dot(x) - y)) + x.dot(x) + np.abs(x).sum(),
    "normal likelihood": lambda x: np.sum(np.log(2 * np.pi * x[0] ** 2) + (y - x[1]) ** 2 / x[0] ** 2),
    "Poisson likelihood": lambda x: counts * x - np.exp(x) - special.gammaln(counts + 1),
    "negative binomial": lambda x: special.gammaln(counts + np.exp(x[0])) - special.gammaln(np.exp(x[0])),
    "beta density": lambda x: special.xlogy(x[0], t / 3) + special.xlog1py(x[2], -t / 3) - special.betaln(x[0] + 1, x[2] + 1),
    "probit": lambda x: np.log(special.ndtr((2 * labels - 1) * x)),
    "logistic": lambda x: special.expit(A @ x),
    "logistic loss": lambda x: np.logaddexp(0, -(2 * labels - 1) * (A @ x)),
    "clipped cross-entropy": cross_entropy,
    "Student's t": lambda x: -2.5 * np.log1p((y - x[0]) ** 2 / 4),
    "scipy.stats": lambda x: stats.norm.logpdf(y, x[0], np.exp(x[1])),
    "mixture": lambda x: np.log(np.exp(-0.5 * (y[:, None] - x[:3]) ** 2) @ softmax(x[3:])),
    "scipy's logsumexp": lambda x: special.logsumexp(x),
    "z-scores": lambda x: (x - x.mean()) / x.std(ddof=1),
    "weighted mean": lambda x: np.average(x**2, weights=t),
    "median deviation": lambda x: np.median(np.abs(x - np.median(x))),
    "quartiles": lambda x: np.diff(np.percentile(x**3, [25, 75])),
    "correlation": lambda x: np.corrcoef(x, y)[0, 1],
    "covariance": lambda x: np.cov(x.reshape(2, 3)),
    "entropy": lambda x: special.entr(softmax(x)),
    "divergence": lambda x: np.sum(softmax(x) * np.log2(softmax(x) / softmax(y))),
    "missing data": lambda x: np.where(np.isnan(np.where(labels, y, np.nan)), 0, (x - y) ** 2),
    "nanmean": lambda x: np.nanmean(x**2),
    "Cox's partial likelihood": lambda x: x - np.log(np.cumsum(np.exp(x)[::-1])[::-1]),
    "pinball loss": lambda x: np.maximum(0.9 * (y - x), -0.1 * (y - x)),
    "hidden Markov model": forward_algorithm,
    # Linear algebra
    "Gaussian process": gaussian_process,
    "solve": lambda x: y @ np.linalg.solve(kernel(x), y),
    "log-determinant": lambda x: np.linalg.slogdet(kernel(x))[1],
    "determinant": lambda x: np.linalg.det(A + np.diag(x)),
    "Kalman update": kalman_update,
    "normal equations": lambda x: np.linalg.solve(A.T @ A + np.exp(x[0]) * np.eye(6), A.T @ x),
    "Mahalanobis": lambda x: np.einsum("i,ij,j", x - y, np.linalg.inv(A @ A.T), x - y),
    "scipy's cho_solve": lambda x: linalg.cho_solve(linalg.cho_factor(kernel(x)), y),
    "eigenvalues": lambda x: np.linalg.eigvalsh(kernel(x))[-1],
    "lstsq": lambda x: np.linalg.lstsq(A[:, :3], x, rcond=None)[0],
    "Rayleigh quotient": lambda x: x @ A @ x / (x @ x),
    "Frobenius norm": lambda x: np.linalg.norm(np.outer(x, x) - A, "fro"),
    "other norms": lambda x: np.linalg.norm(x, 1) * np.linalg.norm(x, np.inf),
    "trace": lambda x: np.trace(np.outer(x, y) @ np.outer(t, x)),
    "matrix power": lambda x: np.linalg.matrix_power(x[:4].reshape(2, 2), 3),
    "Kronecker product": lambda x: np.kron(x[:4].reshape(2, 2), x[4:]),
    "blocks": lambda x: np.linalg.det(np.block([[np.diag(x[:2]), A[:2, :2]], [A[2:4, :2], np.eye(2)]])),
    "triangle": lambda x: np.tril(np.outer(x, x), -1) @ y,
    "tensordot": lambda x: np.tensordot(x.reshape(2, 3), x.reshape(3, 2), axes=1),
    "matrix from entries": lambda x: np.linalg.inv(np.array([[x[0], x[1]], [x[1], 2.0]])),
    # Physics and geometry
    "Lennard-Jones": lambda x: 4 * (distances(x) ** -12 - distances(x) ** -6),
    "springs": lambda x: 0.5 * (np.sqrt(np.sum(np.diff(x.reshape(3, 2), axis=0) ** 2, 1)) - 1) ** 2,
    "cross product": lambda x: np.cross(x[:3], x[3:]),
    "angle": lambda x: np.arccos(np.clip(x @ y / np.linalg.norm(x) / np.linalg.norm(y), -1, 1)),
    "rotation": lambda x: rotation(x[0]) @ x[1:3],
    "polar form": lambda x: np.hypot(x[:3], x[3:]) * np.degrees(np.arctan2(x[3:], x[:3])),
    "haversine": lambda x: np.arcsin(np.sqrt(np.sin(np.radians(x[0]) / 2) ** 2 + np.cos(np.deg2rad(x[1])) / 3)),
    "periodic box": lambda x: (x - 0.8 * np.round(x / 0.8)) ** 2,
    "wrapped phase": lambda x: np.mod(5 * x + np.pi, 2 * np.pi) - np.pi,
    "XY model": lambda x: -np.cos(x - np.roll(x, 1)),
    "predator and prey": predator_and_prey,
    "heat equation": heat_equation,
    "Arrhenius": lambda x: np.power(10, x[0]) * np.exp(-x[1] / (8.314 * t)),
    "Hill curve": lambda x: x[0] * t ** x[2] / (x[3] ** x[2] + t ** x[2]),
    "Planck": lambda x: t**3 / np.expm1(t / x[0]),
    "diffusion front": lambda x: special.erfc(t / (2 * np.sqrt(x[0]))),
    "Bessel": lambda x: special.j0(x),
    "drag": lambda x: -np.sign(x) * x**2,
    "grid": lambda x: np.exp(-np.add(*np.meshgrid(x[:3] ** 2, x[3:] ** 2))),
    "Black-Scholes": lambda x: x[2] * special.ndtr(np.log(x[2]) / x[0] + x[0] / 2) - np.exp2(-x[3]),
    "compound returns": lambda x: np.cumprod(1 + x / 10),
    "drawdown": lambda x: np.max(np.maximum.accumulate(np.cumsum(x)) - np.cumsum(x)),
    # Signals and curves
    "damped wave": lambda x: x[0] * np.exp(-x[2] * t) * np.cos(2 * np.pi * x[3] * t + x[4]) - y,
    "polyval": lambda x: np.polyval(x, t),
    "Chebyshev": lambda x: np.polynomial.chebyshev.chebval(t / 2, x),
    "moving average": lambda x: np.convolve(x**2, np.ones(3) / 3, mode="valid"),
    "padded stencil": lambda x: np.diff(np.pad(x**2, 1, mode="edge"), 2),
    "np.gradient": lambda x: np.gradient(x**2, 0.1),
    "interpolation": lambda x: np.interp([0.3, 1.1], t, x**2),
    "spectrum": lambda x: np.abs(np.fft.rfft(x)) ** 2,
    "sinc": lambda x: np.sinc(x),
    "decibels": lambda x: 10 * np.log10(np.mean(x**2) + 1e-12),
    "total variation": lambda x: np.sqrt(np.diff(x) ** 2 + 1e-6),
    "soft threshold": lambda x: np.sign(x) * np.maximum(np.abs(x) - 0.5, 0),
    "linspace": lambda x: np.sin(np.linspace(0, x[2], 5)),
    "recursion into zeros": filled_zeros,
    # Networks
    "relu network": lambda x: np.maximum(A[:, :2] @ x.reshape(2, 3) + y[:3], 0) @ x[:3],
    "softmax loss": lambda x: -np.log(softmax(x.reshape(2, 3))[np.arange(2), [2, 0]]),
    "layer norm": lambda x: (m := x.reshape(2, 3)) / np.sqrt(m.var(axis=1, keepdims=True) + 1e-5),
    "causal attention": lambda x: softmax(np.where(np.tri(3), (m := x.reshape(3, 2)) @ m.T, -np.inf)),
    "gelu": lambda x: 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "Huber": lambda x: np.where(np.abs(x - y) <= 1, 0.5 * (x - y) ** 2, np.abs(x - y) - 0.5),
    "max pooling": lambda x: (x**2).reshape(3, 2).max(axis=1),
    "top three": lambda x: x[np.argsort(x)[-3:]] ** 2,
    "batched einsum": lambda x: np.einsum("bi,bj->bij", x.reshape(2, 3), x.reshape(2, 3)),
    # Handling arrays
    "split and join": lambda x: np.concatenate([[1.0], *[np.exp(p) for p in np.split(x, 2)]]),
    "design matrix": lambda x: np.column_stack([np.ones(6), x, np.log(x**2)]).T @ y,
    "tile and repeat": lambda x: np.tile(x[:2], 3) * np.repeat(x[3:], 2),
    "select": lambda x: np.select([x < 0, x < 1], [x**2, np.sin(x)], default=1.0),
    "masked assignment": filled_like,
    "asarray": lambda x: np.sum(np.tanh(np.atleast_2d(np.asarray(x))), axis=1),
    "asarray of floats": lambda x: np.asarray(x, dtype=float) ** 2,
}
# fmt: on
