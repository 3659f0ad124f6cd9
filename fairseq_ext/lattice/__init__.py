"""The segmentation lattices of Dynamic Programming Encoding (He, Haffari and Norouzi, 2020).

A lattice is an array ``[B, T, M]``: entry ``[b, t, k]`` belongs to the arc, or piece, that covers
characters ``t..t+k`` of sentence ``b``. Nothing here imports fairseq.
"""

from fairseq_ext.lattice.loss import arc_scores, cross_entropy, lattice_loss, lattice_losses
from fairseq_ext.lattice.reference import reference_lattice_loss

__all__ = [
    "arc_scores",
    "cross_entropy",
    "lattice_loss",
    "lattice_losses",
    "reference_lattice_loss",
]
