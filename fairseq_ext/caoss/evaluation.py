"""Judging a model: held-out ranks beside baselines, and correlations with people's ratings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fairseq_ext.caoss.composer import Composer
from fairseq_ext.caoss.compounds import Compound
from fairseq_ext.caoss.fitting import usable
from fairseq_ext.caoss.folds import Folds
from fairseq_ext.caoss.measures import measure
from fairseq_ext.caoss.neighbours import nearer
from fairseq_ext.caoss.vectors import cosine, exists, spelling


class RankSummary(NamedTuple):
    compounds: int
    candidates: int
    median_rank: float
    lower_quartile: float
    upper_quartile: float
    top_1: float  # the share with that rank or better
    top_10: float
    mean_cosine: float


class Correlation(NamedTuple):
    rows: int
    spearman: float
    pearson: float


class Evaluation:
    """Every compound is composed by a model that did not see it."""

    def __init__(
        self, composer: Composer, compounds: Sequence[Compound], folds: Folds | None = None
    ) -> None:
        self.composer, self.compounds = composer, compounds
        self.parts = composer.compose_all(compounds, folds or Folds())

    def ranks(self, *, all_words: bool = False) -> dict[str, RankSummary]:
        """Of each observed vector among the composed one's neighbours, by method.

        The candidates are these compounds and the model's own, with ``all_words`` on top of every
        listed word. Takes time in proportion to compounds times candidates. Empty if no compound
        has an observed vector.
        """
        vectors, model = self.composer.vectors, self.composer.model
        if not (judged := usable(vectors, self.compounds, model.settings)):
            return {}
        row_of = {compound: row for row, compound in enumerate(self.compounds)}
        u, v, o, _, _, p, constant = (part[[row_of[c] for c in judged]] for part in self.parts)
        words = {spelling(c.compound, vectors.case): c.compound for c in judged + model.compounds}
        others = vectors([w for w in words.values() if not all_words or vectors.row(w) is None])
        pools = [(others, np.flatnonzero(exists(others)))]
        pools += [(vectors.matrix, np.fromiter(vectors.names, int))] if all_words else []

        def summary(composed: np.ndarray) -> RankSummary:
            rank = 1 + sum(nearer(composed, o, *pool) for pool in pools)
            quartiles = np.percentile(rank, [50, 25, 75])
            figures = (
                *quartiles,
                np.mean(rank <= 1),
                np.mean(rank <= 10),
                cosine(composed, o).mean(),
            )
            return RankSummary(len(o), sum(len(among) for _, among in pools), *map(float, figures))

        methods = {"caoss": p, "addition": u + v, "head": v, "constant": constant}
        return {name: summary(composed) for name, composed in methods.items()}

    def correlations(self, ratings: ArrayLike) -> dict[str, Correlation]:
        """Of each measure with one rating a compound, or NaN for none."""
        return {name: correlation(values, ratings) for name, values in measure(self.parts).items()}


def correlation(first: ArrayLike, second: ArrayLike) -> Correlation:
    """Over the rows where neither is NaN."""
    both = np.array([first, second], float)
    both = both[:, ~np.isnan(both).any(axis=0)]
    if both.shape[1] < 3 or not np.ptp(both, axis=1).all():
        return Correlation(both.shape[1], math.nan, math.nan)
    spearman, pearson = np.corrcoef(list(map(_mid_ranks, both)))[0, 1], np.corrcoef(both)[0, 1]
    return Correlation(both.shape[1], float(spearman), float(pearson))


def _mid_ranks(values: np.ndarray) -> np.ndarray:
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (sizes.cumsum() - (sizes - 1) / 2)[group]
