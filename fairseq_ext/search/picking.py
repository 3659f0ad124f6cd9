"""Picks from log-probabilities, on their last axis: the best few, or one at random."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from fairseq_ext.search.options import SearchOptions

_BLOCK = 64
_MANY = 1 << 17  # values; under this, the blocks' further calls cost more than they save


def top(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """``topk``, filled up with ``-inf`` where the axis is shorter than ``k``."""
    size = values.shape[-1]
    if size < k:
        best, where = pad(values, (0, k - size), value=-math.inf).topk(k)
        return best, where.clamp(max=size - 1)
    if not (values.is_cpu and size > 4 * k * _BLOCK and values.numel() > _MANY):
        return values.topk(k)
    # A CPU finds maxima far faster than it sorts, and the k best are in the k best blocks.
    whole = size - size % _BLOCK
    blocks = values[..., :whole].unflatten(-1, (-1, _BLOCK)).amax(-1).topk(k).indices
    inside = (blocks[..., None] * _BLOCK + torch.arange(_BLOCK)).flatten(-2)
    columns = torch.cat([inside, torch.arange(whole, size).expand(*inside.shape[:-1], -1)], -1)
    best, where = values.gather(-1, columns).topk(k)
    return best, columns.gather(-1, where)


def draw(log_probs: Tensor, options: SearchOptions) -> tuple[Tensor, Tensor]:
    """As `top` with a ``k`` of 1, but at random."""
    probs = log_probs.softmax(-1).nan_to_num(1.0)  # a row that has ended may allow nothing
    if options.sampling_topp > 0 or options.sampling_topk > 0:
        ranked, order = probs.sort(-1, descending=True)
        if options.sampling_topp > 0:  # as in fairseq, this goes before top-k
            ranked = ranked * (ranked.cumsum(-1) - ranked < options.sampling_topp)
        else:
            ranked[..., options.sampling_topk :] = 0
        probs = probs.scatter(-1, order, ranked)
    drawn = probs.flatten(0, -2).multinomial(1).view(*probs.shape[:-1], 1)
    return log_probs.gather(-1, drawn), drawn
