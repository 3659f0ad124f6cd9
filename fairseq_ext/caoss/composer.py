"""A model with its vectors: composing pairs, also as if the model had not seen them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairseq_ext.caoss.compounds import Compound
from fairseq_ext.caoss.fitting import fit, usable
from fairseq_ext.caoss.folds import Folds
from fairseq_ext.caoss.model import Model
from fairseq_ext.caoss.neighbours import nearest
from fairseq_ext.caoss.vectors import Vectors, cosine
from fairseq_ext.errors import InputError


class Composition(NamedTuple):
    """Each is ``[N, D]``, with NaN where a word that it needs has no vector."""

    u: np.ndarray
    v: np.ndarray
    o: np.ndarray
    Mu: np.ndarray
    Hv: np.ndarray
    p: np.ndarray
    constant: np.ndarray  # the mean of the compounds that the row's model learnt from


class Composer:
    """Refuses vectors from another space than the model's."""

    def __init__(self, model: Model, vectors: Vectors) -> None:
        model.check(vectors)
        self.model, self.vectors = model, vectors

    def compose(self, modifier: str, head: str) -> np.ndarray:
        """One pair's vector, ``[D]``."""
        parts = self.compose_all([Compound(modifier, head)])
        for word, vector in ((modifier, parts.u), (head, parts.v)):
            if np.isnan(vector).any():
                raise InputError(f"{word!r} has no vector")
        return parts.p[0]

    def similarity(self, first: tuple[str, str], second: tuple[str, str]) -> float:
        """The cosine of two pairs' composed vectors."""
        return float(cosine(self.compose(*first), self.compose(*second)))

    def neighbours(self, queries: np.ndarray, count: int = 10) -> list[list[tuple[str, float]]]:
        """For each row of ``queries``, the nearest words with their cosines."""
        matrix, names = self.vectors.matrix, self.vectors.names
        queries = np.atleast_2d(queries)
        best = nearest(queries, matrix, np.fromiter(names, int), count)
        return [
            [(names[row], float(cosine(query, matrix[row]))) for row in found[found >= 0]]
            for query, found in zip(queries, best, strict=True)
        ]

    def compose_all(self, compounds: Sequence[Compound], folds: Folds | None = None) -> Composition:
        """With ``folds``, no compound is composed by a model that saw it."""
        u, v, o = (self.vectors([row[part] for row in compounds]) for part in range(3))
        Mu, Hv, p, constant = np.empty((4, *u.shape), np.float32)
        for rows, model in self._models(compounds, folds):
            Mu[rows], Hv[rows] = u[rows] @ model.M.T, v[rows] @ model.H.T
            p[rows], constant[rows] = Mu[rows] + Hv[rows] + model.intercept, model.mean
        return Composition(u, v, o, Mu, Hv, p, constant)

    def _models(
        self, compounds: Sequence[Compound], folds: Folds | None
    ) -> Iterator[tuple[np.ndarray | slice, Model]]:
        """Rows, and the model for them: itself, or a refit without one fold of those it saw."""
        training, settings = self.model.compounds, self.model.settings
        if not folds or not (seen := folds.overlap(compounds, training)).any():
            yield slice(None), self.model
            return
        if lost := len(training) - len(usable(self.vectors, training, settings)):
            raise InputError(
                f"cross-validation refits the model, and these vectors lack words of {lost:,} of"
                f" its {len(training):,} compounds; give the vectors that it was fitted to"
            )
        yield ~seen, self.model
        for rows, rest in folds.split(compounds, training):
            if len(rest) < 2:
                raise InputError(
                    f"the model's {len(training)} compounds are too few to hold any out"
                )
            yield rows, fit(self.vectors, rest, settings)
