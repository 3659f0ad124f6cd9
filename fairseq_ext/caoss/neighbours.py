"""Ranks and nearest neighbours by cosine, in blocks, so that memory stays small."""

from collections.abc import Iterator

import numpy as np

from fairseq_ext.caoss.vectors import cosine, unit

BLOCK = 2048
TIE = 1e-6  # cosines that float32 can't tell apart


def nearer(
    composed: np.ndarray, observed: np.ndarray, matrix: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """How many of ``matrix[among]`` are nearer to each composed vector than its observed."""
    own = (cosine(composed, observed) + TIE).astype(np.float32)[:, None]
    counts = np.zeros(len(composed), int)
    for rows, _, cosines in _blocks(composed, matrix, among):
        counts[rows] += np.count_nonzero(cosines > own[rows], axis=1)
    return counts


def nearest(queries: np.ndarray, matrix: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """``[N, count]`` of the rows ``among``, nearest first; -1 for a query that is NaN."""
    count = min(count, len(among))
    best = np.full((len(queries), count), -1)
    scores = np.full(best.shape, -np.inf, np.float32)
    for rows, candidates, cosines in _blocks(queries, matrix, among):
        pool = np.hstack([best[rows], np.broadcast_to(candidates, cosines.shape)])
        pool_scores = np.hstack([scores[rows], cosines])
        top = np.argpartition(-pool_scores, count - 1)[:, :count]  # NaN sorts last
        best[rows] = np.take_along_axis(pool, top, axis=1)
        scores[rows] = np.take_along_axis(pool_scores, top, axis=1)
    return np.take_along_axis(best, np.argsort(-scores), axis=1)


def _blocks(
    queries: np.ndarray, matrix: np.ndarray, among: np.ndarray
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Some of the queries, some of ``among``, and the cosines between them."""
    queries = unit(queries).astype(np.float32)
    for start in range(0, len(among), BLOCK):
        candidates = among[start : start + BLOCK]
        block = unit(matrix[candidates])
        for first in range(0, len(queries), BLOCK):
            rows = slice(first, first + BLOCK)
            yield rows, candidates, queries[rows] @ block.T
