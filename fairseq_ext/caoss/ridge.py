"""Ridge regression from one decomposition, which serves every strength."""

from collections.abc import Iterator

import numpy as np

from fairseq_ext.caoss.neighbours import BLOCK, nearer

STRENGTHS = (1e-6, 1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3)  # times the mean eigenvalue
MOST_JUDGED = 2000  # rows that cross-validation leaves out, one at a time


class Ridge:
    """Minimises ``|x w + b - y|² + ridge |w|²``, for ``x`` [N, K] and ``y`` [N, D].

    ``b`` is zero without ``intercept``. Takes O(N K (min(N, K) + D)) time, in float64.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, *, intercept: bool) -> None:
        self.x, self.y, self.intercept = x, y, intercept
        self.x_mean = x.mean(axis=0, dtype=np.float64) * intercept
        self.y_mean = y.mean(axis=0, dtype=np.float64) * intercept
        if len(x) > x.shape[1]:
            values, axes = np.linalg.eigh(sum(part.T @ part for part in _centred(x, self.x_mean)))
        else:
            axes, singular, _ = np.linalg.svd((x - self.x_mean).T, full_matrices=False)
            values = singular**2
        # Directions that the data do not span get no weight, as in NumPy's least squares.
        spanned = values > values.max() * len(values) * np.finfo(float).eps
        self.values, self.axes = values[spanned], axes[:, spanned]  # [R], [K, R]
        parts = zip(_centred(x, self.x_mean), _centred(y, self.y_mean), strict=True)
        self.targets = self.axes.T @ sum(given.T @ wanted for given, wanted in parts)  # [R, D]

    def solve(self, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """``w`` [K, D] and ``b`` [D]."""
        weights = self.axes / (self.values + ridge) @ self.targets
        return weights, self.y_mean - self.x_mean @ weights

    def left_out(self, rows: np.ndarray, ridge: float) -> np.ndarray:
        """What a fit to all other rows predicts for each of ``rows``, without refitting."""
        x, y = (self.x[rows] - self.x_mean) @ self.axes, self.y[rows]
        scaled = x / (self.values + ridge)
        leverage = (scaled * x).sum(axis=1, keepdims=True) + self.intercept / len(self.x)
        return y - (y - self.y_mean - scaled @ self.targets) / (1 - leverage)

    def best_ridge(self) -> float:
        """The one with the lowest mean log rank of left-out rows; squared error breaks ties.

        Squared error alone would pull every compound towards the mean, at a cost in rank.
        """
        rows = np.random.default_rng(0).permutation(len(self.x))[:MOST_JUDGED]
        observed = self.y[rows]

        def loss(ridge: float) -> tuple[float, float]:
            composed = self.left_out(rows, ridge)
            rank = np.log1p(nearer(composed, observed, self.y, rows)).mean()
            return rank, np.square(composed - observed).sum()

        scale = self.values.sum() / self.x.shape[1]
        return min((float(f"{strength * scale:.3g}") for strength in STRENGTHS), key=loss)


def _centred(rows: np.ndarray, mean: np.ndarray) -> Iterator[np.ndarray]:
    """A block at a time, so that there is no float64 copy of the whole."""
    return (rows[start : start + BLOCK] - mean for start in range(0, len(rows), BLOCK))
