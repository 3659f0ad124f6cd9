"""The dynamic programme, one warp a sentence. `backend.Backend` describes each function.

A step only looks ``M`` positions ahead, so those live in a ring of registers: position ``p`` is in
lane ``p % RING``.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fairseq_ext.lattice.gpu.tiling import lanes

AHEAD = 4  # steps whose loads are in flight at once


def choices(scores: Tensor, lengths: Tensor, *, best: bool) -> tuple[Tensor, Tensor]:
    batch, steps, longest = scores.shape
    scores, lengths = scores.contiguous(), lengths.contiguous()
    total, chosen = scores.new_empty(batch), torch.zeros_like(scores)
    ring = lanes(longest)
    with torch.cuda.device_of(scores):
        _choices[batch,](
            scores, lengths, total, chosen, steps, longest, ring, AHEAD, best, num_warps=1
        )
    return total, chosen


def flow(choices: Tensor) -> Tensor:
    batch, steps, longest = choices.shape
    choices = choices.contiguous()
    taken, ring = torch.empty_like(choices), lanes(longest)
    with torch.cuda.device_of(choices):
        _flow[batch,](choices, taken, steps, longest, ring, AHEAD, num_warps=1)
    return taken


@triton.jit(do_not_specialize=["steps", "longest"])
def _choices(
    scores: tl.tensor,
    lengths: tl.tensor,
    total: tl.tensor,
    chosen: tl.tensor,
    steps: tl.tensor,
    longest: tl.tensor,
    RING: tl.constexpr,
    AHEAD: tl.constexpr,
    BEST: tl.constexpr,
) -> None:
    sentence, lane = tl.program_id(0).to(tl.int64), tl.arange(0, RING)
    length = tl.load(lengths + sentence)
    fits = (length >= 0) & (length <= steps)
    length = tl.where(fits, length, 0).to(tl.int32)
    # The ring holds beta minus `offset`, which keeps it near 0, where float32 is most precise.
    beta = tl.where(fits & (lane == (length & (RING - 1))), 0.0, float("-inf"))
    offset = tl.zeros((), tl.float64)
    for done in tl.range(length, num_stages=AHEAD):
        t = length - 1 - done
        k = (lane - t - 1) & (RING - 1)
        at = (sentence * steps + t) * longest + k
        through = beta + tl.load(scores + at, k < longest, other=float("-inf"))
        top = tl.max(through)
        top = tl.where(top == float("-inf"), 0.0, top)
        if BEST:
            shares = (k == tl.max(tl.where(through == top, k, -1))).to(tl.float32)
        else:
            shares = tl.exp(through - top)
        mass = tl.sum(shares)
        dead = mass == 0
        mass = tl.where(dead, 1.0, mass)
        tl.store(chosen + at, shares / mass, k < longest)
        step = top + tl.log(mass)
        beta = tl.where(k == RING - 1, tl.where(dead, float("-inf"), 0.0), beta - step)
        offset += step.to(tl.float64)
    tl.store(total + sentence, offset.to(tl.float32) + tl.sum(tl.where(lane == 0, beta, 0.0)))


@triton.jit(do_not_specialize=["steps", "longest"])
def _flow(
    chosen: tl.tensor,
    taken: tl.tensor,
    steps: tl.tensor,
    longest: tl.tensor,
    RING: tl.constexpr,
    AHEAD: tl.constexpr,
) -> None:
    sentence, lane = tl.program_id(0).to(tl.int64), tl.arange(0, RING)
    arriving = tl.where(lane == 0, 1.0, 0.0)
    for t in tl.range(steps, num_stages=AHEAD):
        k = (lane - t - 1) & (RING - 1)
        at = (sentence * steps + t) * longest + k
        here = tl.sum(tl.where(k == RING - 1, arriving, 0.0))
        leaving = here * tl.load(chosen + at, k < longest, other=0.0)
        tl.store(taken + at, leaving, k < longest)
        arriving = tl.where(k == RING - 1, 0.0, arriving) + leaving
