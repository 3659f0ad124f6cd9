"""The backward projection, on the rows that matter.

For one slab of the vocabulary at a time, the logits' gradient is rebuilt in a buffer of fixed size
and multiplied out both ways. How many rows matter is known only on the device, so every grid
covers all rows, and the programs past the count return at once. There are no atomics, so the result
repeats exactly.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fairseq_ext.lattice.backend import LogitGradient
from fairseq_ext.lattice.gpu.tiles import load_tile, logit_tile, multiply_add, tiling

BUFFER_BYTES = 128 << 20
_ARC_ROWS = 16  # rows that one program of `_write_arcs` takes


def gradients(hidden: Tensor, weight: Tensor, logits: LogitGradient) -> tuple[Tensor, Tensor]:
    (rows, longest), (size, width), tiles = logits.arcs.shape, weight.shape, tiling(hidden.dtype)
    tile, order, count = tiles["TILE"], logits.order, logits.kept
    fitting = max(1, BUFFER_BYTES // (rows * tile * hidden.element_size()))
    slab = min(fitting, triton.cdiv(size, tile)) * tile
    buffer, states = hidden.new_empty(rows, slab), hidden[order]
    of_hidden, of_weight = torch.zeros_like(hidden, dtype=torch.float32), torch.empty_like(weight)
    uniform, across = logits.smoothing / size, triton.cdiv(width, tile)
    with torch.cuda.device_of(hidden):
        for start in range(0, size, slab):
            stop = min(start + slab, size)
            columns = triton.cdiv(stop - start, tile)
            where = (buffer, order, count, start, stop, slab)
            # fmt: off
            _write_softmax[triton.cdiv(rows, tile), columns](
                *where, states, weight, logits.normalisers, logits.row_weights, uniform, width,
                **tiles,
            )
            _write_arcs[triton.cdiv(rows, _ARC_ROWS),](
                *where, logits.arcs, logits.scores, logits.row_weights, logits.arc_weights,
                uniform, longest, ROWS=_ARC_ROWS, ARCS=triton.next_power_of_2(longest),
            )
            _add_to_hidden[triton.cdiv(rows, tile // 2), across](
                *where, weight, of_hidden, width, **{**tiles, "num_warps": 4}
            )
            _write_weight[columns, across](*where, states, of_weight, width, **tiles)
            # fmt: on
    del buffer, states, where  # before the last copy, which would otherwise raise the peak
    return of_hidden.to(hidden.dtype), of_weight


# In every kernel, buffer[i, j] is the gradient at row order[i] and piece start + j, for i < count.
# fmt: off
@triton.jit
def _write_softmax(
    buffer: tl.tensor, order: tl.tensor, count: tl.tensor, start: tl.tensor, stop: tl.tensor,
    slab: tl.tensor, states: tl.tensor, weight: tl.tensor, normalisers: tl.tensor,
    row_weights: tl.tensor, uniform: tl.tensor, width: tl.tensor,
    TILE: tl.constexpr, DEPTH: tl.constexpr,
) -> None:
    """One tile of the gradient, as if no piece were an arc. Columns past ``stop`` get zeros."""
    first, live = tl.program_id(0) * TILE, tl.load(count)
    if first < live:
        slots, columns = first + tl.arange(0, TILE), tl.program_id(1) * TILE + tl.arange(0, TILE)
        slots_ok, ok = slots < live, start + columns < stop
        rows = tl.load(order + slots, slots_ok, other=0)
        tile = logit_tile(states, slots, slots_ok, weight, start + columns, ok, width, TILE, DEPTH)
        tile = tl.exp(tile - tl.load(normalisers + rows)[:, None]) - uniform
        tile = tl.where(ok[None, :], tile * tl.load(row_weights + rows)[:, None], 0.0)
        at = buffer + slots.to(tl.int64)[:, None] * slab + columns[None, :]
        tl.store(at, tile.to(buffer.dtype.element_ty), slots_ok[:, None])


@triton.jit(do_not_specialize=["longest"])
def _write_arcs(
    buffer: tl.tensor, order: tl.tensor, count: tl.tensor, start: tl.tensor, stop: tl.tensor,
    slab: tl.tensor, arcs: tl.tensor, scores: tl.tensor, row_weights: tl.tensor,
    arc_weights: tl.tensor, uniform: tl.tensor, longest: tl.tensor,
    ROWS: tl.constexpr, ARCS: tl.constexpr,
) -> None:
    """Overwrites the arcs' entries. Their two terms nearly cancel, so they meet in float32."""
    first, live = tl.program_id(0) * ROWS, tl.load(count)
    if first < live:
        slots, k = first + tl.arange(0, ROWS), tl.arange(0, ARCS)
        rows = tl.load(order + slots, slots < live, other=0)
        ok = (slots < live)[:, None] & (k < longest)[None, :]
        at = rows[:, None] * longest + k[None, :]
        pieces = tl.load(arcs + at, ok, other=-1)
        entries = tl.exp(tl.load(scores + at, ok, other=0.0)) - uniform
        entries *= tl.load(row_weights + rows)[:, None]
        for other in range(longest):  # two arcs of one row may name the same piece
            same = pieces == tl.load(arcs + rows * longest + other)[:, None]
            entries -= tl.where(same, tl.load(arc_weights + rows * longest + other)[:, None], 0.0)
        to = buffer + slots.to(tl.int64)[:, None] * slab + (pieces - start)
        tl.store(to, entries.to(buffer.dtype.element_ty), (pieces >= start) & (pieces < stop))


@triton.jit
def _add_to_hidden(
    buffer: tl.tensor, order: tl.tensor, count: tl.tensor, start: tl.tensor, stop: tl.tensor,
    slab: tl.tensor, weight: tl.tensor, of_hidden: tl.tensor, width: tl.tensor,
    TILE: tl.constexpr, DEPTH: tl.constexpr,
) -> None:
    """``of_hidden[order] += buffer @ weight[start:stop]``; half tiles, as few rows matter."""
    first, live = tl.program_id(0) * (TILE // 2), tl.load(count)
    if first < live:
        slots, units = first + tl.arange(0, TILE // 2), tl.program_id(1) * TILE + tl.arange(0, TILE)
        total = tl.zeros((TILE // 2, TILE), tl.float32)
        for offset in range(0, stop - start, DEPTH):
            columns = offset + tl.arange(0, DEPTH)
            tile = load_tile(buffer, slots, slots < live, columns, slab)
            embeddings = load_tile(weight, start + columns, start + columns < stop, units, width)
            total = multiply_add(tile, embeddings, total)
        rows = tl.load(order + slots, slots < live, other=0)
        at = of_hidden + rows[:, None] * width + units[None, :]
        ok = (slots < live)[:, None] & (units < width)[None, :]
        tl.store(at, tl.load(at, ok, other=0.0) + total, ok)


@triton.jit
def _write_weight(
    buffer: tl.tensor, order: tl.tensor, count: tl.tensor, start: tl.tensor, stop: tl.tensor,
    slab: tl.tensor, states: tl.tensor, of_weight: tl.tensor, width: tl.tensor,
    TILE: tl.constexpr, DEPTH: tl.constexpr,
) -> None:
    """``of_weight[start:stop] = buffer.T @ states``."""
    columns = tl.program_id(0) * TILE + tl.arange(0, TILE)
    units = tl.program_id(1) * TILE + tl.arange(0, TILE)
    live = tl.load(count).to(tl.int32)
    total = tl.zeros((TILE, TILE), tl.float32)
    for offset in range(0, live, DEPTH):
        slots = offset + tl.arange(0, DEPTH)
        tile = load_tile(buffer, slots, slots < live, columns, slab)
        rows = load_tile(states, slots, slots < live, units, width)
        total = multiply_add(tl.trans(tile), rows, total)
    pieces = (start + columns).to(tl.int64)
    at = of_weight + pieces[:, None] * width + units[None, :]
    ok = (pieces < stop)[:, None] & (units < width)[None, :]
    tl.store(at, total.to(of_weight.dtype.element_ty), ok)
# fmt: on
