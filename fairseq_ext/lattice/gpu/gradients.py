"""The backward projection, on the rows that matter.

For one slab of the vocabulary at a time, the logits' gradient is rebuilt in a buffer of bounded
size and multiplied out both ways: ``buffer[i, j]`` is the gradient at row ``order[i]`` and piece
``start + j``. There are no atomics, so the result repeats exactly.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fairseq_ext.lattice.backend import TOLERANCE, LogitGradient
from fairseq_ext.lattice.gpu.rows import select, weigh
from fairseq_ext.lattice.gpu.tiles import (
    ceil_div,
    lanes,
    load_tile,
    logit_tile,
    multiply_add,
    tiling,
)

WORKSPACE_BYTES = 272 << 20
PROGRAMS = 256  # the fewest that share the gradient of the states, so that they fill the GPU
SPAN = 256  # columns of the buffer that one program writes


def gradients(hidden: Tensor, weight: Tensor, logits: LogitGradient) -> tuple[Tensor, Tensor]:
    (rows, longest), (size, width) = logits.arcs.shape, weight.shape
    if not rows:
        return torch.zeros_like(hidden), torch.zeros_like(weight)
    _, softmax, tiles = tiling(hidden.dtype, width, hidden.device)
    across = ceil_div(width, tiles.columns)
    room = max(ceil_div(rows, tiles.rows), PROGRAMS // across)
    shares = hidden.new_empty((room * tiles.rows, width), dtype=torch.float32)
    slab = _slab(size, rows * hidden.element_size(), taken=shares.nbytes + hidden.nbytes)
    buffer, of_weight = hidden.new_empty(rows, slab), torch.empty_like(weight)
    with torch.cuda.device_of(hidden):
        sizes, row_weights, entries = weigh(logits)
        order, count = select(sizes, TOLERANCE[hidden.dtype])
        states = hidden.index_select(0, order)
        for start in range(0, size, slab):
            shared = buffer, states, weight, count, start, slab, size
            _write_buffer[ceil_div(rows, softmax.rows), slab // SPAN](
                *shared, order, logits.projection.normalisers, row_weights, logits.arcs, entries,
                logits.smoothing / size, longest, width, lanes(longest), SPAN, **softmax.options(),
            )  # fmt: skip
            _multiply_out[(room + slab // tiles.rows) * across,](
                *shared, shares, of_weight, room, width, **tiles.options()
            )
        of_hidden = states  # whose memory is free again
        _join_shares[ceil_div(rows, 16), ceil_div(width, 128)](
            shares, order, count, of_hidden, rows, room, width, tiles.rows, ROWS=16, COLUMNS=128
        )
    return of_hidden, of_weight


def _slab(size: int, column_bytes: int, *, taken: int) -> int:
    """The width of the fewest equal slabs that fit the workspace."""
    free = max(WORKSPACE_BYTES - taken, WORKSPACE_BYTES // 4)
    spans, fitting = ceil_div(size, SPAN), max(1, free // (column_bytes * SPAN))
    return ceil_div(spans, ceil_div(spans, fitting)) * SPAN


# fmt: off
@triton.jit(do_not_specialize=["longest"])
def _write_buffer(
    buffer: tl.tensor, states: tl.tensor, weight: tl.tensor, count: tl.tensor, start: tl.tensor,
    slab: tl.tensor, size: tl.tensor, order: tl.tensor, normalisers: tl.tensor,
    row_weights: tl.tensor, arcs: tl.tensor, entries: tl.tensor, uniform: tl.tensor,
    longest: tl.tensor, WIDTH: tl.constexpr, ARCS: tl.constexpr, SPAN: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:
    """Writes ``SPAN`` columns as if no piece were an arc, and then the arcs' entries over them."""
    first, left, live = tl.program_id(0) * ROWS, start + tl.program_id(1) * SPAN, tl.load(count)
    if first < live:
        slots = first + tl.arange(0, ROWS)
        slots_ok = slots < live
        rows = tl.load(order + slots, slots_ok, other=0).to(tl.int64)
        shift, scale = tl.load(normalisers + rows)[:, None], tl.load(row_weights + rows)[:, None]
        line = buffer + slots.to(tl.int64)[:, None] * slab - start
        for offset in range(0, SPAN, COLUMNS):
            pieces = left + offset + tl.arange(0, COLUMNS)
            tile = logit_tile(states, slots, slots_ok, weight, pieces, pieces < size, WIDTH, DEPTH)
            tile = (tl.exp(tile - shift) - uniform) * scale
            tile = tl.where((pieces < size)[None, :], tile, 0.0)
            tl.store(line + pieces[None, :], tile.to(buffer.dtype.element_ty), slots_ok[:, None])
        named = load_tile(arcs, rows, slots_ok, tl.arange(0, ARCS), longest)
        entry = load_tile(entries, rows, slots_ok, tl.arange(0, ARCS), longest) - uniform * scale
        ok = slots_ok[:, None] & (tl.arange(0, ARCS) < longest)[None, :]
        tl.debug_barrier()  # other threads wrote those places
        ok &= (named >= left) & (named < left + SPAN)
        tl.store(line + named, entry.to(buffer.dtype.element_ty), ok)


@triton.jit
def _sharing(live: tl.tensor, room: tl.tensor, ROWS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The tiles of rows that matter, and how many programs share the sum for each.

    The fewer the rows, the more ways their sums are split, in the same memory.
    """
    down = tl.maximum(tl.cdiv(live, ROWS), 1)
    return down, tl.minimum(room // down, 16)


@triton.jit(do_not_specialize=["room"])
def _multiply_out(
    buffer: tl.tensor, states: tl.tensor, weight: tl.tensor, count: tl.tensor, start: tl.tensor,
    slab: tl.tensor, size: tl.tensor, shares: tl.tensor, of_weight: tl.tensor, room: tl.tensor,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:
    """One tile of ``shares += buffer @ weight``, or of ``of_weight = buffer.T @ states``.

    Neither product fills the GPU alone, so they share a launch, the one with longer sums first.
    """
    across, live = tl.cdiv(WIDTH, COLUMNS), tl.load(count)
    job = tl.program_id(0) // across
    if room * ROWS > slab:
        job = (job + room) % (room + slab // ROWS)
    units = tl.program_id(0) % across * COLUMNS + tl.arange(0, COLUMNS)
    lane, depth = tl.arange(0, ROWS), tl.arange(0, DEPTH)
    down, ways = _sharing(live, room, ROWS)
    if job < down * ways:
        slots, length = job % down * ROWS + lane, tl.cdiv(slab // DEPTH, ways)
        share = shares + (job * ROWS + lane).to(tl.int64)[:, None] * WIDTH + units[None, :]
        total = tl.load(share, (units < tl.where(start > 0, WIDTH, 0))[None, :], other=0.0)
        begin = job // down * length
        for step in range(begin, tl.minimum(begin + length, slab // DEPTH)):
            columns = step * DEPTH + depth
            tile = load_tile(buffer, slots, slots < live, columns, slab)
            embeddings = load_tile(weight, start + columns, start + columns < size, units, WIDTH)
            total = multiply_add(tile, embeddings, total)
        tl.store(share, total, (units < WIDTH)[None, :])
    elif job >= room:
        columns = (job - room) * ROWS + lane
        total = tl.zeros((ROWS, COLUMNS), tl.float32)
        for offset in range(0, live, DEPTH):
            summed = offset + depth
            gradient = load_tile(buffer, summed, summed < live, columns, slab)
            rows = load_tile(states, summed, summed < live, units, WIDTH)
            total = multiply_add(tl.trans(gradient), rows, total)
        pieces = (start + columns).to(tl.int64)[:, None]
        ok = (pieces < size) & (units < WIDTH)[None, :]
        at = of_weight + pieces * WIDTH + units[None, :]
        tl.store(at, total.to(of_weight.dtype.element_ty), ok)


@triton.jit(do_not_specialize=["rows", "room"])
def _join_shares(
    shares: tl.tensor, order: tl.tensor, count: tl.tensor, of_hidden: tl.tensor, rows: tl.tensor,
    room: tl.tensor, WIDTH: tl.constexpr, TILE: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:
    """Sums each row's shares into its own place. The rows that do not matter get zeros."""
    slots, live = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.load(count)
    units = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    down, ways = _sharing(live, room, TILE)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for way in range(ways):
        total += load_tile(shares, way * down * TILE + slots, slots < live, units, WIDTH)
    row = tl.load(order + slots, slots < rows, other=0).to(tl.int64)
    ok = (slots < rows)[:, None] & (units < WIDTH)[None, :]
    at = of_hidden + row[:, None] * WIDTH + units[None, :]
    tl.store(at, total.to(of_hidden.dtype.element_ty), ok)
# fmt: on
