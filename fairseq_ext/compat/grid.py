"""A score for each pair of sizes of two languages, and the sizes that score best."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairseq_ext.compat.curve import Curve
from fairseq_ext.compat.rates import Rates

_NEAR = 0.02  # how far outside the other language's range a rate may lie, and still get a star


@dataclass(frozen=True)
class Language:
    name: str
    lines: int
    smallest: Rates  # of the vocabulary of characters
    rates: list[Rates]  # by rising size
    curve: Curve | None

    @property
    def sizes(self) -> list[int]:
        return [rates.size for rates in self.rates]


@dataclass(frozen=True, eq=False)
class Grid:
    measure: Literal["gap", "retrieval"]
    rows: Language
    columns: Language
    scores: np.ndarray  # [seeds, rows, columns]

    @property
    def mean(self) -> np.ndarray:
        return self.scores.mean(0)

    @property
    def deviation(self) -> np.ndarray | None:
        """The standard deviation between seeds, if there are several."""
        return self.scores.std(0, ddof=1) if len(self.scores) > 1 else None

    @property
    def cost(self) -> np.ndarray:
        """The mean, signed so that lower is better."""
        return self.mean if self.measure == "gap" else -self.mean

    def cell(self, sizes: dict[str, int]) -> tuple[int, int]:
        row, column = (side.sizes.index(sizes[side.name]) for side in (self.rows, self.columns))
        return row, column

    def within_noise(self, cell: tuple[int, int]) -> np.ndarray:
        """The cells whose difference from ``cell`` is at most twice its deviation between seeds."""
        deviation = np.zeros_like(self.mean) if self.deviation is None else self.deviation
        return abs(self.mean - self.mean[cell]) <= 2 * np.hypot(deviation, deviation[cell])

    def equal_rates(self, kind: Literal["absolute", "relative"]) -> np.ndarray:
        """In each row, the column of the nearest rate, if the columns' rates reach the row's."""
        rows, columns = (
            np.log([getattr(rates, f"{kind}_rate") for rates in side.rates])
            for side in (self.rows, self.columns)
        )
        distance = abs(rows[:, None] - columns)
        reached = (columns.min() - _NEAR <= rows) & (rows <= columns.max() + _NEAR)
        return (distance == distance.min(1, keepdims=True)) & reached[:, None]


def best_sizes(grids: Sequence[Grid]) -> dict[str, int]:
    """The sizes of least total cost, over grids that all have the same language as their rows."""
    row = int(np.sum([grid.cost.min(1) for grid in grids], axis=0).argmin())
    partners = {grid.columns.name: grid.columns.sizes[grid.cost[row].argmin()] for grid in grids}
    return {grids[0].rows.name: grids[0].rows.sizes[row], **partners}
