"""Fitting ``M`` and ``H`` to the compounds that have vectors."""

import math
from collections.abc import Sequence

import numpy as np

from fairseq_ext.caoss.compounds import Compound
from fairseq_ext.caoss.model import Model, Settings, words_of
from fairseq_ext.caoss.ridge import Ridge
from fairseq_ext.caoss.vectors import Vectors, exists, spelling
from fairseq_ext.errors import InputError


def fit(vectors: Vectors, compounds: Sequence[Compound], settings: Settings | None = None) -> Model:
    """Least squares on the vectors as given, over the `usable` compounds."""
    settings = settings or Settings()
    if not 0 <= (settings.ridge or 0) < math.inf:
        raise InputError(f"expected a ridge from 0 up, found {settings.ridge}")
    known = usable(vectors, compounds, settings)
    if len(known) < 2:
        raise InputError(
            f"{len(known)} of {len(compounds):,} compounds have vectors for all three of their"
            " words, too few to fit; if the letter case differs, give --lowercase or --ignore-case"
        )
    constituents = vectors([word for compound in known for word in compound[:2]])
    observed = vectors([compound.compound for compound in known])
    problem = Ridge(constituents.reshape(len(known), -1), observed, intercept=settings.intercept)
    ridge = problem.best_ridge() if settings.ridge is None else settings.ridge
    weights, intercept = problem.solve(ridge)
    probe = np.random.default_rng(0).standard_normal((vectors.width, 4), np.float32) / 2
    return Model(
        M=weights[: vectors.width].T,
        H=weights[vectors.width :].T,
        intercept=intercept,
        mean=observed.mean(axis=0, dtype=np.float64),
        probe=probe,
        marks=vectors(words_of(known)) @ probe,
        ridge=ridge,
        settings=settings,
        case=vectors.case,
        compounds=known,
    )


def usable(vectors: Vectors, compounds: Sequence[Compound], settings: Settings) -> list[Compound]:
    """The distinct compounds whose three words all have vectors, made-up ones only on request."""
    words = words_of(compounds)
    keys = {
        word: spelling(word, vectors.case)
        for word, found in zip(words, exists(vectors(words)), strict=True)
        if found and (settings.use_made_up or not vectors.is_made_up(word))
    }
    distinct: dict[tuple[str | None, ...], Compound] = {}
    for compound in compounds:
        if None not in (key := tuple(map(keys.get, compound))):
            distinct.setdefault(key, compound)
    return list(distinct.values())
