"""Steers a search towards a sentence of a likely length.

Left alone, it goes wrong both ways. The likeliest single expansion is often a leaf even where a
leaf is unlikely, so most sentences come out short; and a few repeat a phrase until the limit.
"""

from typing import NamedTuple

import numpy as np

_FREE_SHARE, _STIFFNESS = 0.9, 6.0


class LengthPrior(NamedTuple):
    """Each piece earns ``bonus``, and less and less once most of the expected ones are there."""

    bonus: float
    expected: np.ndarray  # for each row; infinite for no pull at all

    def worth(self, sizes: np.ndarray) -> np.ndarray:
        """In nats, of ``[..., rows]`` pieces and placeholders."""
        beyond = (sizes - _FREE_SHARE * self.expected).clip(0)
        return self.bonus * sizes - _STIFFNESS * beyond**2 / (2 * self.expected)

    def select(self, rows: np.ndarray) -> "LengthPrior":
        return LengthPrior(self.bonus, self.expected[rows])
