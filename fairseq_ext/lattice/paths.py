"""Paths through scored lattices, on the scores' device and by the loss's own dynamic programme.

``scores [B, T, M]`` come from `arc_scores`. A path is a mask of the same shape, so that
``arcs[path]`` lists its pieces in order.
"""

from torch import Tensor

from fairseq_ext.lattice.backend import backend_for


def marginal(scores: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """The log of the sum over paths ``[B]``, and each arc's posterior given its start."""
    return backend_for(scores).choices(scores, lengths, best=False)


def best_path(scores: Tensor, lengths: Tensor) -> Tensor:
    backend = backend_for(scores)
    return backend.flow(backend.choices(scores, lengths, best=True)[1]) > 0
