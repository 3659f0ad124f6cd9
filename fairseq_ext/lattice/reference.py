"""The lattice loss as the paper states it: short, slow, and the definition of the fused paths."""

import torch
from torch import Tensor

_IMPOSSIBLE = -1e30  # in place of -inf, whose logsumexp has no gradient


def reference_lattice_loss(
    hidden: Tensor, weight: Tensor, arcs: Tensor, lengths: Tensor, *, label_smoothing: float = 0.0
) -> Tensor:
    """`lattice_loss` in eager PyTorch. It holds all ``B * T * V`` logits, and loops over ``T``."""
    dtype = torch.promote_types(hidden.dtype, torch.float32)
    log_probs = (hidden @ weight.T).log_softmax(-1, dtype=dtype)  # [B, T, V]
    scores = log_probs.gather(2, arcs.long().clamp(min=0)).masked_fill(arcs < 0, _IMPOSSIBLE)
    nll = -log_marginal(scores, lengths)
    if label_smoothing:
        with torch.enable_grad():  # an arc's posterior is the marginal's gradient
            detached = scores.detach().requires_grad_()
            (posteriors,) = torch.autograd.grad(log_marginal(detached, lengths).sum(), detached)
        uniform = -(posteriors.sum(2) * log_probs.mean(2)).sum(1)
        nll = (1 - label_smoothing) * nll + label_smoothing * uniform
    return nll.masked_fill(nll > -_IMPOSSIBLE * (1 - label_smoothing) / 2, torch.inf)


def log_marginal(scores: Tensor, lengths: Tensor) -> Tensor:
    """The log of the summed probability of each sentence's paths."""
    batch, steps, longest = scores.shape
    alpha = [scores.new_zeros(batch)]
    rows = [row.unbind(1) for row in scores.unbind(1)]
    for end in range(1, steps + 1):
        starts = range(max(0, end - longest), end)
        alpha.append(torch.stack([alpha[j] + rows[j][end - j - 1] for j in starts]).logsumexp(0))
    return torch.stack(alpha, 1).gather(1, lengths.long()[:, None])[:, 0]
