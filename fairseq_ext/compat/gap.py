"""The singular value gap between two languages' static embeddings."""

from functools import cache, partial
from tempfile import NamedTemporaryFile

import numpy as np
from numpy.typing import ArrayLike

from fairseq_ext.compat.subwords import Segmenter
from fairseq_ext.errors import extra

VALUES = 40
_SKIP_GRAM = {"vector_size": 100, "sg": 1, "min_count": 1, "workers": 1}  # one thread repeats


def spectrum(embeddings: ArrayLike) -> np.ndarray:
    """The first 40 singular values of a matrix [V, D], or all if it has fewer."""
    return np.linalg.svd(np.asarray(embeddings, np.float64), compute_uv=False)[:VALUES]


def singular_value_gap(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The gap between two spectra [..., K], broadcast. Lower is more alike."""
    return ((np.log(first) - np.log(second)) ** 2).sum(-1)


def spectra(segmenter: Segmenter, seeds: int) -> list[list[float]]:
    """For each seed, the spectrum of the skip-gram embeddings of the pieces that the text uses."""
    gensim = extra("gensim")
    with NamedTemporaryFile("w", dir=segmenter.text.copy.parent) as file:

        @cache
        def corpus() -> str:
            file.writelines(" ".join(map(str, ids)) + "\n" for ids in segmenter if ids)
            file.flush()
            return file.name

        def train(seed: int) -> list[float]:
            model = gensim.models.Word2Vec(corpus_file=corpus(), seed=seed, **_SKIP_GRAM)
            return spectrum(model.wv.vectors).tolist()

        cells = segmenter.cells.given(gensim.__version__, _SKIP_GRAM)
        return [cells.given(seed).get("spectrum", partial(train, seed)) for seed in range(seeds)]
