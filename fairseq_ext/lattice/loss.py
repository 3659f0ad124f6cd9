"""The lattice loss, fused with the output projection."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fairseq_ext.lattice.backend import LogitGradient, backend_for

# The backward pass leaves out the rows that together hold under this share of the gradient.
TOLERANCE = {torch.float64: 0.0, torch.float32: 5e-5, torch.float16: 5e-5, torch.bfloat16: 5e-4}


def lattice_loss(
    hidden: Tensor, weight: Tensor, arcs: Tensor, lengths: Tensor, *, label_smoothing: float = 0.0
) -> Tensor:
    """Each sentence's negative log-probability, summed over all its segmentations.

    Equal to `reference_lattice_loss`, but the logits are never held: time is ``O(B T V D)``, and
    memory ``O(B T (M + D))`` and a buffer of fixed size.

    Args:
        hidden: ``[B, T, D]`` decoder states; ``hidden[b, t]`` has read the first ``t`` characters.
        weight: ``[V, D]`` output embeddings.
        arcs: ``[B, T, M]`` the id of the piece that covers characters ``t..t+k``, or -1.
        lengths: ``[B]`` characters in each sentence, the end marker included.
        label_smoothing: the share of the loss that goes to the uniform distribution, at each
            position as far as a piece is believed to start there.

    Returns:
        ``[B]`` losses in nats, in float32 (float64 for float64 inputs), differentiable in
        ``hidden`` and ``weight``. A lattice with no path gives ``inf``, and no gradient.
    """
    return lattice_losses(hidden, weight, arcs, lengths, label_smoothing=label_smoothing)[0]


def lattice_losses(
    hidden: Tensor, weight: Tensor, arcs: Tensor, lengths: Tensor, *, label_smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """`lattice_loss`, and beside it, for logging, the loss without smoothing."""
    if not 0 <= label_smoothing < 1:
        raise ValueError(f"label_smoothing must be in [0, 1), found {label_smoothing}")
    inputs = _checked(hidden, weight, arcs, lengths)
    with torch.autocast(hidden.device.type, enabled=False):
        return _LatticeLoss.apply(*inputs, label_smoothing)


def cross_entropy(
    hidden: Tensor, weight: Tensor, targets: Tensor, *, label_smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Each row's label-smoothed cross-entropy ``[N]``, and for logging its plain one.

    For ``hidden [N, D]``, ``weight [V, D]`` and ``targets [N]``; a target of -1 is ignored.
    """
    lengths = (targets >= 0).int()
    problem = hidden[:, None], weight, targets[:, None, None], lengths
    return lattice_losses(*problem, label_smoothing=label_smoothing)


@torch.no_grad()
def arc_scores(hidden: Tensor, weight: Tensor, arcs: Tensor, lengths: Tensor) -> Tensor:
    """The log-probability ``[B, T, M]`` of each arc, or ``-inf``; arguments as `lattice_loss`."""
    hidden, weight, arcs, _ = _checked(hidden, weight, arcs, lengths)
    with torch.autocast(hidden.device.type, enabled=False):
        scores, _ = backend_for(hidden).project(hidden.flatten(0, 1), weight, arcs.flatten(0, 1))
    return scores.view(arcs.shape)


def _checked(
    hidden: Tensor, weight: Tensor, arcs: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The arguments as the backends take them: one type, contiguous, no arc past an end."""
    shapes = [tuple(tensor.shape) for tensor in (hidden, weight, arcs, lengths)]
    if (
        [len(shape) for shape in shapes] != [3, 2, 3, 1]
        or hidden.shape != (*arcs.shape[:2], weight.shape[1])
        or len(lengths) != len(hidden)
        or 0 in (*hidden.shape, *weight.shape, *arcs.shape)
    ):
        raise ValueError(
            "expected hidden [B, T, D], weight [V, D], arcs [B, T, M] and lengths [B], none empty;"
            f" found {', '.join(map(str, shapes))}"
        )
    device = hidden.device
    dtype = torch.promote_types(hidden.dtype, weight.dtype)
    if torch.is_autocast_enabled(device.type):
        dtype = torch.get_autocast_dtype(device.type)
    lengths = lengths.to(device, torch.int32).contiguous()
    _, steps, longest = arcs.shape
    last = torch.arange(steps, device=device)[:, None] + torch.arange(longest, device=device)
    arcs = arcs.to(device, torch.int32).where(last < lengths[:, None, None], -1)
    return hidden.to(dtype).contiguous(), weight.to(dtype).contiguous(), arcs.contiguous(), lengths


class _LatticeLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, arcs: Tensor, lengths: Tensor, smoothing: float
    ) -> tuple[Tensor, Tensor]:
        backend = backend_for(hidden)
        scores, normalisers = backend.project(hidden.flatten(0, 1), weight, arcs.flatten(0, 1))
        total, choices = backend.choices(scores.view(arcs.shape), lengths, best=False)
        posteriors = backend.flow(choices)
        loss, nll = (smoothing - 1) * total, -total
        if smoothing:
            starts = posteriors.sum(2)  # [B, T]
            mean_logits = hidden.to(total.dtype) @ weight.mean(0, dtype=total.dtype)
            uniform = starts * (normalisers.view_as(starts) - mean_logits)
            loss += smoothing * uniform.where(starts > 0, 0).sum(1)
        ctx.save_for_backward(hidden, weight, arcs, scores, normalisers, posteriors)
        ctx.smoothing = smoothing
        ctx.mark_non_differentiable(nll)
        return loss, nll

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, arcs, scores, normalisers, posteriors = ctx.saved_tensors
        smoothing = ctx.smoothing
        posteriors = (posteriors * upstream[:, None, None]).flatten(0, 1)  # [N, M]
        row_weights, arc_weights = posteriors.sum(1), (1 - smoothing) * posteriors
        # A row's gradient sums to zero, so its arcs' entries give its size within a factor of 2.
        sizes = (row_weights[:, None] * scores.exp() - arc_weights).abs().sum(1)
        sizes += smoothing * row_weights.abs()
        rows = _rows_that_matter(sizes, TOLERANCE[hidden.dtype])
        logits = LogitGradient(
            arcs.flatten(0, 1), scores, normalisers, row_weights, arc_weights, smoothing, *rows
        )
        with torch.autocast(hidden.device.type, enabled=False):
            of_hidden, of_weight = backend_for(hidden).gradients(
                hidden.flatten(0, 1), weight, logits
            )
        return of_hidden.view_as(hidden), of_weight, None, None, None


def _rows_that_matter(sizes: Tensor, tolerance: float) -> tuple[Tensor, Tensor]:
    """The rows from the largest gradient down, and how many to keep; with no host sync.

    Most characters are almost surely inside a piece, so their rows have next to no gradient. The
    rows left out sum to under ``tolerance`` of the whole's norm, a bound that holds even if they
    all point one way. An infinite or NaN row is kept, for loss scaling to see.
    """
    ascending, order = sizes.sort()
    running = ascending.cumsum(0)
    negligible = (running < tolerance * sizes.norm()) | (running == 0)
    return order.flip(0), (~negligible).sum()
