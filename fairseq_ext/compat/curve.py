"""The absolute rate as a function of the size, and its inverse."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fairseq_ext.errors import extra


@dataclass(frozen=True)
class Curve:
    """``r(n) = (1 - a) * (n / c) ** beta + a``, which falls from 1 at size ``c`` towards ``a``."""

    c: int
    a: float
    beta: float

    def rate(self, size: ArrayLike) -> np.ndarray:
        return (1 - self.a) * (np.asarray(size) / self.c) ** self.beta + self.a

    def size(self, rate: float) -> int | None:
        """The size that reaches an absolute rate, or None if the curve never does."""
        if not self.a < rate <= 1:
            return None
        with np.errstate(over="ignore"):
            size = self.c * np.power((rate - self.a) / (1 - self.a), 1 / self.beta)
        return round(size) if np.isfinite(size) else None


def fit_curve(c: int, sizes: Sequence[int], rates: Sequence[float]) -> Curve | None:
    """By least squares. Its two parameters need two sizes above ``c``; with fewer, None."""
    if sum(size > c for size in sizes) < 2:
        return None
    fit = extra("scipy.optimize").least_squares(
        lambda point: Curve(c, *point).rate(sizes) - rates,
        [min(rates) / 2, -0.5],
        bounds=([0, -np.inf], [min(rates), 0]),
    )
    return Curve(c, *fit.x.tolist())
