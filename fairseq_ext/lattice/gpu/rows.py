"""Which rows are worth computing. The host never learns how many they are."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from fairseq_ext.lattice.backend import LogitGradient
from fairseq_ext.lattice.gpu.tiles import load_rows, store_tile
from fairseq_ext.lattice.gpu.tiling import ceil_div, lanes


class Selection(NamedTuple):
    """The rows ``order[:kept]``. Grids cover all rows, and programs past those return."""

    states: Tensor  # [N, D], those rows and then zeros
    order: Tensor  # [N], a permutation
    kept: Tensor  # a scalar


def select(hidden: Tensor, sizes: Tensor, tolerance: float) -> Selection:
    """All rows but those of size 0, and the smallest; see `backend.TOLERANCE`."""
    order = torch.empty_like(sizes, dtype=torch.int32)
    (rows, width), states, count = hidden.shape, torch.empty_like(hidden), order.new_empty(())
    _select[1,](sizes, order, count, rows, tolerance, BLOCK=2048, num_warps=16)
    _gather[ceil_div(rows, 16), ceil_div(width, 128)](
        hidden, order, count, states, rows, width, ROWS=16, COLUMNS=128
    )
    return Selection(states, order, count)


def weigh(logits: LogitGradient, uniform: float) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's size ``[N]``, its softmax's weight ``[N]``, and its arcs' entries ``[N, M]``."""
    arcs, (scores, normalisers, *_), posteriors, upstream, smoothing = logits
    (rows, longest), steps = arcs.shape, posteriors.shape[1]
    weighed = torch.empty_like(normalisers), torch.empty_like(normalisers), torch.empty_like(scores)
    block = ceil_div(256, lanes(longest))
    _weigh[ceil_div(rows, block),](
        arcs, scores, posteriors, upstream, *weighed, smoothing, uniform, upstream.stride(0), rows,
        steps, longest, ROWS=block, ARCS=lanes(longest),
    )  # fmt: skip
    return weighed


# fmt: off
@triton.jit(do_not_specialize=["stride", "rows", "steps", "longest"])
def _weigh(
    arcs: tl.tensor, scores: tl.tensor, posteriors: tl.tensor, upstream: tl.tensor,
    sizes: tl.tensor, row_weights: tl.tensor, entries: tl.tensor, smoothing: tl.tensor,
    uniform: tl.tensor, stride: tl.tensor, rows: tl.tensor, steps: tl.tensor, longest: tl.tensor,
    ROWS: tl.constexpr, ARCS: tl.constexpr,
) -> None:
    """An entry's two terms nearly cancel, so they meet here in float32."""
    row, k = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS), tl.arange(0, ARCS)
    at, ok = row[:, None] * longest + k[None, :], (row < rows)[:, None] & (k < longest)[None, :]
    weights = tl.load(posteriors + at, ok, other=0).to(tl.float32)
    weights *= tl.load(upstream + row // steps * stride, row < rows, other=0.0)[:, None]
    total, pieces = tl.sum(weights, 1), tl.load(arcs + at, ok, other=-1)
    same = pieces[:, :, None] == pieces[:, None, :]  # two arcs of one row may name the same piece
    entry = total[:, None] * tl.exp(tl.load(scores + at, ok, other=float("-inf")))
    entry -= (1 - smoothing) * tl.sum(tl.where(same, weights[:, None, :], 0.0), 2)
    tl.store(entries + at, entry - uniform * total[:, None], ok)
    tl.store(row_weights + row, total, row < rows)
    tl.store(sizes + row, tl.sum(tl.abs(entry), 1) + smoothing * tl.abs(total), row < rows)


@triton.jit(do_not_specialize=["rows"])
def _select(
    sizes: tl.tensor, order: tl.tensor, count: tl.tensor, rows: tl.tensor, tolerance: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """One program lists the chosen rows from the front, and the others from the back."""
    threshold, chosen = 0.0, 0
    if tolerance > 0:
        threshold = _threshold(sizes, rows, tolerance, BLOCK)
    for start in range(0, rows, BLOCK):
        row = start + tl.arange(0, BLOCK)
        size = tl.load(sizes + row, row < rows, other=0).to(tl.float32)
        matters = tl.where((size == 0) | (size < threshold), 0, 1)
        so_far = chosen + tl.cumsum(matters, 0)
        tl.store(order + tl.where(matters == 1, so_far, rows - row + so_far) - 1, row, row < rows)
        chosen += tl.sum(matters)
    tl.store(count, chosen)


@triton.jit(do_not_specialize=["rows"])
def _gather(
    hidden: tl.tensor, order: tl.tensor, count: tl.tensor, states: tl.tensor, rows: tl.tensor,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:
    first, unit = tl.program_id(0) * ROWS, tl.program_id(1) * COLUMNS
    slots, units = first + tl.arange(0, ROWS), unit + tl.arange(0, COLUMNS)
    live = slots < tl.load(count)
    tile = load_rows(hidden, tl.load(order + slots, live, other=0), live, units, WIDTH)
    store_tile(states, first, unit, rows, WIDTH, tile)


@triton.jit
def _threshold(
    sizes: tl.tensor, rows: tl.tensor, tolerance: tl.tensor, BLOCK: tl.constexpr
) -> tl.tensor:
    """In place of a sort: the highest of 16 halving sizes under which all rows can be spared."""
    lane, squares = tl.arange(0, BLOCK), tl.zeros((BLOCK,), tl.float32)
    for start in range(0, rows, BLOCK):
        size = tl.load(sizes + start + lane, start + lane < rows, other=0).to(tl.float32)
        squares += size * size
    allowance = tolerance * tl.sqrt(tl.sum(squares))
    candidates = allowance * tl.exp2(-tl.arange(0, 16).to(tl.float32))
    spared = tl.zeros((16, BLOCK), tl.float32)
    for start in range(0, rows, BLOCK):
        size = tl.load(sizes + start + lane, start + lane < rows, other=0).to(tl.float32)
        spared += tl.where(size[None, :] < candidates[:, None], size[None, :], 0.0)
    fits = (tl.sum(spared, 1) < allowance) & (candidates < float("inf"))
    return tl.max(tl.where(fits, candidates, 0.0))
# fmt: on
