"""The dynamic programme on the host, in float64. `backend.Backend` describes each function."""

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.compiled import compiled


def choices(scores: Tensor, lengths: Tensor, *, best: bool) -> tuple[Tensor, Tensor]:
    total, chosen = _choices(
        scores.contiguous().numpy(force=True), lengths.int().numpy(force=True), best
    )
    return torch.from_numpy(total).to(scores), torch.from_numpy(chosen).to(scores)


def flow(choices: Tensor) -> Tensor:
    return torch.from_numpy(_flow(choices.contiguous().numpy(force=True))).to(choices)


@compiled()
def _choices(scores: np.ndarray, lengths: np.ndarray, best: bool) -> tuple[np.ndarray, np.ndarray]:
    batch, steps, longest = scores.shape
    total, chosen = np.full(batch, -np.inf), np.zeros_like(scores)
    for b in range(batch):
        if not 0 <= lengths[b] <= steps:
            continue
        beta = np.full(steps + longest + 1, -np.inf)  # log P(the rest | a piece starts here)
        beta[lengths[b]] = 0.0
        for t in range(lengths[b] - 1, -1, -1):
            top, winner = -np.inf, 0
            for k in range(longest):
                through = scores[b, t, k] + beta[t + k + 1]
                if through >= top or np.isnan(through):
                    top, winner = through, k
            if top == -np.inf:
                continue
            if best:
                beta[t], chosen[b, t, winner] = top, 1.0
                continue
            mass = 0.0
            for k in range(longest):
                if scores[b, t, k] != -np.inf:
                    share = np.exp(scores[b, t, k] + beta[t + k + 1] - top)
                    chosen[b, t, k] = share
                    mass += share
            chosen[b, t] /= mass
            beta[t] = top + np.log(mass)
        total[b] = beta[0]
    return total, chosen


@compiled()
def _flow(chosen: np.ndarray) -> np.ndarray:
    batch, steps, longest = chosen.shape
    taken = np.empty_like(chosen)
    for b in range(batch):
        arriving = np.zeros(steps + longest + 1)
        arriving[0] = 1.0
        for t in range(steps):
            for k in range(longest):
                taken[b, t, k] = arriving[t] * chosen[b, t, k]
                arriving[t + k + 1] += arriving[t] * chosen[b, t, k]
    return taken
