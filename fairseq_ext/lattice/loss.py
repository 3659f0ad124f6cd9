"""The lattice loss and the plain cross-entropy, each fused with the output projection."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from fairseq_ext.lattice.backend import LogitGradient, Projection, backend_for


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
    arcs, lengths = _lattices(hidden, weight, arcs, lengths)
    return _Loss.apply(*_operands(hidden, weight), arcs, lengths, label_smoothing, False)


def cross_entropy(
    hidden: Tensor, weight: Tensor, targets: Tensor, *, label_smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Each row's label-smoothed cross-entropy, and beside it, for logging, the plain one.

    The first equals ``torch.nn.functional.cross_entropy(hidden @ weight.T, targets,
    ignore_index=-1, reduction="none", label_smoothing=label_smoothing)``.

    Args:
        hidden: ``[N, D]`` decoder states.
        weight: ``[V, D]`` output embeddings.
        targets: ``[N]`` ids; a row with -1 is never read, and has no loss and no gradient.
        label_smoothing: the share of the loss that goes to the uniform distribution.

    Returns:
        Two ``[N]`` losses in nats, in float32 (float64 for float64 inputs). The first is
        differentiable in ``hidden`` and ``weight``.
    """
    if weight.dim() != 2 or hidden.shape != (*targets.shape, weight.shape[1]) or hidden.dim() != 2:
        raise _misfit("hidden [N, D], weight [V, D] and targets [N]", hidden, weight, targets)
    dense = torch.is_grad_enabled() and (hidden.requires_grad or weight.requires_grad)
    arcs = targets.to(hidden.device).contiguous().view(-1, 1, 1)
    return _Loss.apply(*_operands(hidden, weight), arcs, None, label_smoothing, dense)


@torch.no_grad()
def arc_scores(hidden: Tensor, weight: Tensor, arcs: Tensor, lengths: Tensor) -> Tensor:
    """The log-probability ``[B, T, M]`` of each arc, or ``-inf``; arguments as `lattice_loss`."""
    arcs, _ = _lattices(hidden, weight, arcs, lengths)
    inputs = *_operands(hidden, weight), arcs.flatten(0, 1)
    return backend_for(hidden).project(*inputs, dense=False).scores.view(arcs.shape)


def _lattices(
    hidden: Tensor, weight: Tensor, arcs: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """Arcs and lengths as the backends take them: contiguous, and no arc past an end."""
    if (
        [tensor.dim() for tensor in (hidden, weight, arcs, lengths)] != [3, 2, 3, 1]
        or hidden.shape != (*arcs.shape[:2], weight.shape[1])
        or len(lengths) != len(hidden)
        or 0 in (*hidden.shape, *weight.shape, *arcs.shape)
    ):
        wanted = "hidden [B, T, D], weight [V, D], arcs [B, T, M] and lengths [B], none empty"
        raise _misfit(wanted, hidden, weight, arcs, lengths)
    _, steps, longest = arcs.shape
    lengths = lengths.to(hidden.device, torch.int64)
    last = torch.arange(steps + longest - 1, device=hidden.device).unfold(0, longest, 1)  # t + k
    arcs = arcs.to(hidden.device, torch.int32, copy=True, memory_format=torch.contiguous_format)
    return arcs.masked_fill_(last >= lengths.view(-1, 1, 1), -1), lengths


def _misfit(wanted: str, *found: Tensor) -> ValueError:
    shapes = ", ".join(str(tuple(tensor.shape)) for tensor in found)
    return ValueError(f"expected {wanted}; found {shapes}")


def _operands(hidden: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Contiguous matrices of one type, which is autocast's if that is on."""
    dtype = torch.promote_types(hidden.dtype, weight.dtype)
    if torch.is_autocast_enabled(hidden.device.type):
        dtype = torch.get_autocast_dtype(hidden.device.type)
    return hidden.flatten(0, -2).to(dtype).contiguous(), weight.to(dtype).contiguous()


class _Loss(torch.autograd.Function):
    """Without ``lengths``, each sentence is one arc or none, and needs no dynamic programme."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: Tensor,
        weight: Tensor,
        arcs: Tensor,
        lengths: Tensor | None,
        smoothing: float,
        dense: bool,
    ) -> tuple[Tensor, Tensor]:
        if not 0 <= smoothing < 1:
            raise ValueError(f"label_smoothing must be in [0, 1), found {smoothing}")
        backend, row_arcs = backend_for(hidden), arcs.flatten(0, 1)
        *rows, ctx.kept = projection = backend.project(hidden, weight, row_arcs, dense=dense)
        scores, uniform = projection.scores.view(arcs.shape), projection.uniform
        if lengths is None:
            posteriors = arcs >= 0
            nll = scores.neg().masked_fill_(~posteriors, 0).view(-1)
        else:
            total, choices = backend.choices(scores, lengths, best=False)
            posteriors, nll = backend.flow(choices), -total
            if smoothing:
                uniform = (posteriors * uniform.view(len(arcs), -1, 1)).sum((1, 2))
        loss = (1 - smoothing) * nll
        if smoothing:
            loss.add_(uniform, alpha=smoothing)
        ctx.save_for_backward(hidden, weight, row_arcs, posteriors, *rows)
        ctx.smoothing = float(smoothing)
        ctx.mark_non_differentiable(nll)
        ctx.set_materialize_grads(False)
        return loss, nll

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        if upstream is None:
            return (None,) * 6
        hidden, weight, arcs, posteriors, scores, normalisers, uniform = ctx.saved_tensors
        projection, ctx.kept = Projection(scores, normalisers, uniform, ctx.kept), None
        logits = LogitGradient(arcs, projection, posteriors, upstream, ctx.smoothing)
        return *backend_for(hidden).gradients(hidden, weight, logits), None, None, None, None
