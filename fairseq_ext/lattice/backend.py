"""The four operations that each device implements, and the choice between the devices."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple, Protocol, cast

import torch
from torch import Tensor

# The backward pass leaves out rows whose gradients' sizes sum to under this share of the sizes'
# norm, a bound that holds even if they all point one way. Most characters are almost surely inside
# a piece, so that is most rows. An infinite or NaN row is kept, for loss scaling to see.
TOLERANCE = {torch.float64: 0.0, torch.float32: 5e-5, torch.float16: 5e-5, torch.bfloat16: 5e-4}


class Projection(NamedTuple):
    """What is left of ``N`` rows of logits. A row with no arc is not computed, and gets zeros."""

    scores: Tensor  # [N, M], the arcs' log-probabilities, or -inf
    normalisers: Tensor  # [N], each row's logsumexp
    uniform: Tensor  # [N], each row's cross-entropy with the uniform distribution
    kept: Any = None  # whatever spares the backend from computing the logits again


class LogitGradient(NamedTuple):
    """The gradient of ``N = B * T`` rows of logits, without the matrix.

    Let ``w = upstream * posteriors``. Row ``n`` is ``w[n].sum() * (softmax - smoothing / V)``, less
    ``(1 - smoothing) * w[n, k]`` at each column ``arcs[n, k]``. It sums to zero, so its arcs'
    entries and the smoothing give its *size* within a factor of 2.
    """

    arcs: Tensor  # [N, M]
    projection: Projection
    posteriors: Tensor  # [B, T, M]
    upstream: Tensor  # [B]
    smoothing: float


class Backend(Protocol):
    def project(self, hidden: Tensor, weight: Tensor, arcs: Tensor, *, dense: bool) -> Projection:
        """For ``hidden [N, D]``; ``dense`` says that every row's gradient will be wanted."""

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
    name = "gpu" if runs_triton(tensor.device) else "cpu"
    return cast(Backend, import_module(f"fairseq_ext.lattice.{name}"))


@cache
def runs_triton(device: torch.device) -> bool:
    fits = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return fits and find_spec("triton") is not None
