"""The four operations that each device implements, and the choice between the devices."""

from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple, Protocol, cast

import torch
from torch import Tensor


class LogitGradient(NamedTuple):
    """The gradient of ``N`` rows of logits, without the matrix.

    Row ``n`` is ``row_weights[n] * (softmax - smoothing / V)``, less ``arc_weights[n, k]`` at each
    column ``arcs[n, k]``. Only the rows ``order[:kept]`` matter.
    """

    arcs: Tensor  # [N, M]
    scores: Tensor  # [N, M], the arcs' log-probabilities
    normalisers: Tensor  # [N], each row's logsumexp
    row_weights: Tensor  # [N]
    arc_weights: Tensor  # [N, M]
    smoothing: float
    order: Tensor  # [N], a permutation
    kept: Tensor  # a scalar, on the device


class Backend(Protocol):
    def project(self, hidden: Tensor, weight: Tensor, arcs: Tensor) -> tuple[Tensor, Tensor]:
        """The arcs' log-probabilities ``[N, M]``, and each row's logsumexp ``[N]``.

        A missing arc scores ``-inf``. A row with no arc is not computed, and its logsumexp is 0.
        """

    def choices(self, scores: Tensor, lengths: Tensor, *, best: bool) -> tuple[Tensor, Tensor]:
        """The dynamic programme, from the end of each sentence to its start.

        Returns the log of the sum over paths ``[B]``, and ``[B, T, M]`` the probability of each
        arc given that a piece starts where it does. With ``best``, max replaces the sum, and each
        row gives all its probability to its best arc (the longest, in a tie).
        """

    def flow(self, choices: Tensor) -> Tensor:
        """The probability ``[B, T, M]`` that a walk from the start by ``choices`` takes an arc."""

    def gradients(
        self, hidden: Tensor, weight: Tensor, logits: LogitGradient
    ) -> tuple[Tensor, Tensor]:
        """The gradients of ``hidden [N, D]`` and ``weight [V, D]``."""


def backend_for(tensor: Tensor) -> Backend:
    """Triton's kernels on a GPU from Ampere on, and the chunked path on any other device."""
    fits = tensor.is_cuda and torch.cuda.get_device_capability(tensor.device) >= (8, 0)
    name = "gpu" if fits and find_spec("triton") else "cpu"
    return cast(Backend, import_module(f"fairseq_ext.lattice.{name}"))
