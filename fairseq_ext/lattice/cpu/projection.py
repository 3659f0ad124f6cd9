"""The output projection and its gradients. `backend.Backend` describes each function."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from fairseq_ext import products
from fairseq_ext.lattice.backend import TOLERANCE, LogitGradient, Projection
from fairseq_ext.lattice.cpu.block import Block
from fairseq_ext.products import in_usual_rows, product

ROWS = 2048
KEPT_BYTES = 256 << 20  # of tiles, from one pass to the next


def project(hidden: Tensor, weight: Tensor, arcs: Tensor, *, dense: bool) -> Projection:
    weight, dtype = _as_operand(weight), torch.promote_types(weight.dtype, torch.float32)
    scores = hidden.new_full(arcs.shape, -math.inf, dtype=dtype)
    normalisers, uniform = scores.new_zeros(len(arcs)), scores.new_zeros(len(arcs))
    mean, kept, room = _mean_row(weight), [], KEPT_BYTES
    with torch.autocast(hidden.device.type, enabled=False):
        for block in _blocks(hidden, weight, arcs, (arcs >= 0).any(1).nonzero()[:, 0]):
            if dense and hidden.is_cpu:
                kept.append(block)
                if (room := room - block.nbytes()) >= 0:
                    block.keep()
            rows = block.rows
            scores[rows[block.row], block.k], normalisers[rows] = block.score()
            uniform[rows] = normalisers[rows] - block.states[: len(rows)] @ mean
    return Projection(scores, normalisers, uniform, kept)


def gradients(hidden: Tensor, weight: Tensor, logits: LogitGradient) -> tuple[Tensor, Tensor]:
    arcs, (scores, normalisers, _, kept), posteriors, upstream, smoothing = logits
    weight = _as_operand(weight)
    weights = (posteriors * upstream[:, None, None]).flatten(0, 1)  # [N, M]
    row_weights = weights.sum(1, keepdim=True)
    softmax, wanted = row_weights * scores.exp(), (1 - smoothing) * weights
    sizes = (softmax - wanted).abs().sum(1) + smoothing * row_weights[:, 0].abs()
    blocks = kept or _blocks(hidden, weight, arcs, rows_that_matter(sizes, TOLERANCE[hidden.dtype]))
    of_hidden, of_weight = torch.zeros_like(hidden), torch.zeros_like(weight, dtype=scores.dtype)
    mean, of_mean = _mean_row(weight), scores.new_zeros(weight.shape[1])
    with torch.autocast(hidden.device.type, enabled=False):
        for block in blocks:
            rows, states = block.rows, block.states
            scale, shift = in_usual_rows(row_weights[rows]), in_usual_rows(normalisers[rows, None])
            of_states = _through_tiles(block, scale, shift, of_weight)

            at = rows[block.row], block.k
            entries = (softmax[at] / block.repeats - wanted[at])[:, None]
            of_states.index_add_(0, block.row, block.embeddings * entries)
            of_weight.index_add_(0, block.piece, states.index_select(0, block.row).mul_(entries))

            of_states.addcmul_(scale, mean, value=-smoothing)
            of_mean.addmv_(states.T, scale[:, 0], alpha=-smoothing)
            of_hidden[rows] = of_states[: len(rows)].to(hidden.dtype)
    if smoothing:
        of_weight += of_mean / len(weight)
    return of_hidden, of_weight.to(hidden.dtype)


def rows_that_matter(sizes: Tensor, tolerance: float) -> Tensor:
    """All but the smallest; see `backend.TOLERANCE`."""
    ascending, order = sizes.sort()
    running = ascending.cumsum(0)
    return order[~((running < tolerance * sizes.norm()) | (running == 0))]


def _through_tiles(block: Block, scale: Tensor, shift: Tensor, of_weight: Tensor) -> Tensor:
    """Sends ``scale * exp(logits - shift)`` back to the weights, and returns the states' share."""
    of_states, turned = torch.zeros_like(block.states), block.states.T.contiguous()
    for pieces, powers, top, _ in block.tiles():
        factors = scale * (top - shift).exp()  # cheaper to apply to the states than to the tile
        of_states.addcmul_(product(powers, block.weight[pieces].T), factors)
        of_weight[pieces].add_(product((turned * factors.T).to(powers.dtype), powers.T).T)
    return of_states


def _blocks(hidden: Tensor, weight: Tensor, arcs: Tensor, rows: Tensor) -> Iterator[Block]:
    for start in range(0, len(rows), ROWS):
        yield Block(hidden, weight, arcs, rows[start : start + ROWS])


def _as_operand(weight: Tensor) -> Tensor:
    """In the type that the products take: its own, if the processor is fast in that."""
    native = weight.dtype == torch.bfloat16 and weight.is_cpu and products.HAS_BFLOAT16
    return weight if native else weight.to(torch.promote_types(weight.dtype, torch.float32))


def _mean_row(weight: Tensor) -> Tensor:
    dtype = torch.promote_types(weight.dtype, torch.float32)
    return torch.stack([x.sum(0, dtype=dtype) for x in weight.split(ROWS)]).sum(0) / len(weight)
