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
    LOG2_E,
    in_tiles,
    load_rows,
    load_tile,
    logit_tile,
    multiply_add,
    store_tile,
)
from fairseq_ext.lattice.gpu.tiling import ceil_div, lanes, tiling

WORKSPACE_BYTES = 272 << 20
PROGRAMS = 256  # the fewest that share the gradient of the states, so that they fill the GPU
_GRAIN = 256  # of a slab's width; every side of a tile divides it
_FEW = 16  # rows that a program takes where there is no product


def gradients(hidden: Tensor, weight: Tensor, logits: LogitGradient) -> tuple[Tensor, Tensor]:
    (rows, longest), (size, width) = logits.arcs.shape, weight.shape
    if not rows:
        return torch.zeros_like(hidden), torch.zeros_like(weight)
    _, softmax, tiles = tiling(weight)
    across, uniform = ceil_div(width, tiles.columns), logits.smoothing / size
    room = max(ceil_div(rows, tiles.rows), PROGRAMS // across)  # in tiles of rows
    shares = hidden.new_empty((room * tiles.rows, width), dtype=torch.float32)
    slab = _slab(size, rows * hidden.element_size(), taken=shares.nbytes + hidden.nbytes)
    buffer, of_weight = hidden.new_empty(rows, slab), torch.empty_like(weight)
    # fmt: off
    with torch.cuda.device_of(hidden):
        sizes, row_weights, entries = weigh(logits, uniform)
        states, order, count = select(hidden, sizes, TOLERANCE[hidden.dtype])
        rebuilt = (
            in_tiles(states, softmax.rows, softmax.depth),
            in_tiles(weight, softmax.columns, softmax.depth),
            in_tiles(buffer, softmax.rows, softmax.columns),
        )
        multiplied = (
            in_tiles(buffer, tiles.rows, tiles.depth), in_tiles(weight, tiles.depth, tiles.columns),
            in_tiles(shares, tiles.rows, tiles.columns),
            in_tiles(buffer, tiles.depth, tiles.rows), in_tiles(states, tiles.depth, tiles.columns),
            in_tiles(of_weight, tiles.rows, tiles.columns),
        )
        for start in range(0, size, slab):
            _write_softmax[ceil_div(rows, softmax.rows), slab // softmax.columns](
                *rebuilt, order, count, logits.projection.normalisers, row_weights, uniform,
                start, slab, size, width, **softmax.options(),
            )
            _write_arcs[ceil_div(rows, _FEW),](
                buffer, order, count, logits.arcs, entries, start, slab, longest,
                ROWS=_FEW, ARCS=lanes(longest),
            )
            _multiply_out[(room + slab // tiles.rows) * across,](
                *multiplied, count, room, start, slab, size, width, **tiles.options()
            )
        of_hidden = states  # whose memory is free again
        _join_shares[ceil_div(rows, _FEW), ceil_div(width, 128)](
            shares, order, count, of_hidden, rows, room, width, tiles.rows, ROWS=_FEW, COLUMNS=128
        )
    # fmt: on
    return of_hidden, of_weight


def _slab(size: int, column_bytes: int, *, taken: int) -> int:
    """The width of the fewest equal slabs that fit the workspace."""
    free = max(WORKSPACE_BYTES - taken, WORKSPACE_BYTES // 4)
    grains, fitting = ceil_div(size, _GRAIN), max(1, free // (column_bytes * _GRAIN))
    return ceil_div(grains, ceil_div(grains, fitting)) * _GRAIN


# fmt: off
@triton.jit
def _write_softmax(
    states: tl.tensor, weight: tl.tensor, buffer: tl.tensor, order: tl.tensor, count: tl.tensor,
    normalisers: tl.tensor, row_weights: tl.tensor, uniform: tl.tensor, start: tl.tensor,
    slab: tl.tensor, size: tl.tensor, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:
    """One tile of the buffer, as if no piece were an arc. Beyond the logits it has 0."""
    first, column, live = tl.program_id(0) * ROWS, tl.program_id(1) * COLUMNS, tl.load(count)
    if first < live:
        slots = first + tl.arange(0, ROWS)
        rows = tl.load(order + slots, slots < live, other=0)
        shift = tl.load(normalisers + rows, slots < live, other=0.0)[:, None] * LOG2_E
        scale = tl.load(row_weights + rows, slots < live, other=0.0)[:, None]
        piece = start + column
        tile = logit_tile(states, weight, first, piece, live, size, WIDTH, ROWS, COLUMNS, DEPTH)
        tile = tl.exp2(tile * LOG2_E - shift) * scale - uniform * scale
        tile = tl.where(tl.arange(0, COLUMNS)[None, :] < size - piece, tile, 0.0)
        store_tile(buffer, first, column, live, slab, tile)


@triton.jit(do_not_specialize=["longest"])
def _write_arcs(
    buffer: tl.tensor, order: tl.tensor, count: tl.tensor, arcs: tl.tensor, entries: tl.tensor,
    start: tl.tensor, slab: tl.tensor, longest: tl.tensor, ROWS: tl.constexpr, ARCS: tl.constexpr,
) -> None:
    slots, k = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, ARCS)
    live = slots < tl.load(count)
    rows = tl.load(order + slots, live, other=0)
    columns = load_rows(arcs, rows, live, k, longest) - start
    ok = live[:, None] & (k < longest)[None, :] & (columns >= 0) & (columns < slab)
    entry = load_rows(entries, rows, live, k, longest).to(buffer.dtype.element_ty)
    tl.store(buffer + slots.to(tl.int64)[:, None] * slab + columns, entry, ok)


@triton.jit
def _sharing(live: tl.tensor, room: tl.tensor, ROWS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The tiles of rows that matter, and how many programs share the sum for each.

    The fewer the rows, the more ways their sums are split, in the same memory.
    """
    down = tl.maximum(tl.cdiv(live, ROWS), 1)
    return down, tl.minimum(room // down, 16)


@triton.jit(do_not_specialize=["room"])
def _multiply_out(
    by_rows: tl.tensor, weight: tl.tensor, shares: tl.tensor,
    by_columns: tl.tensor, states: tl.tensor, of_weight: tl.tensor,
    count: tl.tensor, room: tl.tensor, start: tl.tensor, slab: tl.tensor, size: tl.tensor,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:
    """One tile of ``shares += buffer @ weight``, or of ``of_weight = buffer.T @ states``.

    Neither product fills the GPU alone, so they share a launch, the one with longer sums first.
    """
    across, live = tl.cdiv(WIDTH, COLUMNS), tl.load(count)
    job, unit = tl.program_id(0) // across, tl.program_id(0) % across * COLUMNS
    if room * ROWS > slab:
        job = (job + room) % (room + slab // ROWS)
    down, ways = _sharing(live, room, ROWS)
    if job < down * ways:
        length, total = tl.cdiv(slab, ways * DEPTH) * DEPTH, tl.zeros((ROWS, COLUMNS), tl.float32)
        begin = job // down * length
        for column in range(begin, tl.minimum(begin + length, slab), DEPTH):
            left = load_tile(by_rows, job % down * ROWS, column, live, slab, ROWS, DEPTH)
            right = load_tile(weight, start + column, unit, size, WIDTH, DEPTH, COLUMNS)
            total = multiply_add(left, right, total)
        if start > 0:
            total += load_tile(shares, job * ROWS, unit, room * ROWS, WIDTH, ROWS, COLUMNS)
        store_tile(shares, job * ROWS, unit, room * ROWS, WIDTH, total)
    elif job >= room:
        first, total = (job - room) * ROWS, tl.zeros((ROWS, COLUMNS), tl.float32)
        for slot in range(0, live, DEPTH):
            turned = load_tile(by_columns, slot, first, live, slab, DEPTH, ROWS)
            right = load_tile(states, slot, unit, live, WIDTH, DEPTH, COLUMNS)
            total = multiply_add(tl.trans(turned), right, total)
        store_tile(of_weight, start + first, unit, size, WIDTH, total)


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
        total += load_rows(shares, way * down * TILE + slots, slots < live, units, WIDTH)
    row = tl.load(order + slots, slots < rows, other=0).to(tl.int64)
    ok = (slots < rows)[:, None] & (units < WIDTH)[None, :]
    at = of_hidden + row[:, None] * WIDTH + units[None, :]
    tl.store(at, total.to(of_hidden.dtype.element_ty), ok)
# fmt: on
