"""Paths through scored lattices, on the scores' device and by the loss's own dynamic programme.

``scores [B, T, M]`` come from `arc_scores`. A path is a mask of the same shape, so that
``arcs[path]`` lists its pieces in order.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.compiled import compiled
from fairseq_ext.lattice.backend import backend_for


def marginal(scores: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """The log of the sum over paths ``[B]``, and each arc's posterior given its start."""
    return backend_for(scores).choices(scores, lengths, best=False)


def best_path(scores: Tensor, lengths: Tensor) -> Tensor:
    backend = backend_for(scores)
    return backend.flow(backend.choices(scores, lengths, best=True)[1]) > 0


def posteriors(scores: Tensor, lengths: Tensor) -> Tensor:
    """The probability that each arc is taken, given the text."""
    return backend_for(scores).flow(marginal(scores, lengths)[1])


def sample_path(choices: Tensor, draws: Tensor) -> Tensor:
    """A path from the posterior, given `marginal`'s choices and uniform ``draws [B, T]``.

    Every position draws its arc at once, and the path is what a walk from the start meets.
    """
    reached = choices.cumsum(2)
    hit = (reached > draws[:, :, None] * reached[:, :, -1:]) & (choices > 0)
    return backend_for(choices).flow((hit & (hit.cumsum(2) == 1)).to(choices.dtype)) > 0


def best_paths(scores: Tensor, lengths: Tensor, count: int) -> Iterator[Tensor]:
    """The ``count`` best paths in order; empty ones once a sentence has no more.

    Runs on the host, in ``O(B T M count)``.
    """
    steps = _rank_paths(scores.numpy(force=True), lengths.numpy(force=True), count)
    for rank in range(count):
        yield torch.from_numpy(_trace(steps, rank, scores.shape[2])).to(scores.device)


@compiled()
def _rank_paths(scores: np.ndarray, lengths: np.ndarray, count: int) -> np.ndarray:
    """``[b, t, r]``: the first arc of the r-th best path from t, and the rank of the rest."""
    batch, size, longest = scores.shape
    steps = np.full((batch, size + 1, count, 2), -1, np.int32)
    for b in range(batch):
        totals = np.full((size + longest + 1, count), -np.inf)
        totals[lengths[b], 0] = 0.0
        for t in range(lengths[b] - 1, -1, -1):
            taken = np.zeros(longest, np.int64)  # merges the sorted lists of the arcs' ends
            for rank in range(count):
                for k in range(longest - 1, -1, -1):
                    through = scores[b, t, k] + totals[t + k + 1, taken[k]]
                    if through > totals[t, rank]:
                        totals[t, rank] = through
                        steps[b, t, rank] = k, taken[k]
                if steps[b, t, rank, 0] < 0:
                    break
                taken[steps[b, t, rank, 0]] += 1
    return steps


@compiled()
def _trace(steps: np.ndarray, first_rank: int, longest: int) -> np.ndarray:
    path = np.zeros((len(steps), steps.shape[1] - 1, longest), np.bool_)
    for b in range(len(steps)):
        t, rank = 0, first_rank
        while steps[b, t, rank, 0] >= 0:
            k, rank = steps[b, t, rank]
            path[b, t, k] = True
            t += k + 1
    return path
