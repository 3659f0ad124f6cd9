"""The forward projection: each row's logsumexp, and the few logits that are arcs."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fairseq_ext.lattice.backend import Projection
from fairseq_ext.lattice.gpu.rows import select
from fairseq_ext.lattice.gpu.tiles import LOG2_E, in_tiles, load_rows, logit_tile
from fairseq_ext.lattice.gpu.tiling import ceil_div, lanes, tiling

# The vocabulary is split into parts that run side by side, so that any batch fills the GPU.
PROGRAMS, MOST_SPLITS = 2048, 64


def project(hidden: Tensor, weight: Tensor, arcs: Tensor, *, dense: bool) -> Projection:
    (rows, longest), (size, width), tiles = arcs.shape, weight.shape, tiling(weight).logsumexp
    scores = hidden.new_empty(arcs.shape, dtype=torch.float32)
    results = scores, scores.new_empty(rows), scores.new_empty(rows)
    if not rows:
        return Projection(*results)
    down = ceil_div(rows, tiles.rows)
    wanted = min(ceil_div(PROGRAMS, down), MOST_SPLITS)
    span = ceil_div(size, wanted * tiles.columns) * tiles.columns
    splits = ceil_div(size, span)
    parts = scores.new_empty(rows, 2, splits)
    with torch.cuda.device_of(hidden):
        states, order, count = select(hidden, (arcs >= 0).any(1), 0.0)
        _reduce_logits[down, splits](
            in_tiles(states, tiles.rows, tiles.depth), in_tiles(weight, tiles.columns, tiles.depth),
            order, count, parts, size, span, width, **tiles.options(),
        )  # fmt: skip
        _score_arcs[rows,](
            hidden, weight, arcs, parts, *results, size, longest, splits, width,
            ARCS=lanes(longest), SPLITS=MOST_SPLITS, DEPTH=128, num_warps=2,
        )  # fmt: skip
    return Projection(*results)


# fmt: off
@triton.jit
def _reduce_logits(
    states: tl.tensor, weight: tl.tensor, order: tl.tensor, count: tl.tensor, parts: tl.tensor,
    size: tl.tensor, span: tl.tensor, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:
    """The logsumexp and the sum of ``span`` logits, for one tile of the rows ``order[:count]``."""
    first, split, live = tl.program_id(0) * ROWS, tl.program_id(1), tl.load(count)
    if first < live:
        top = tl.full((ROWS,), float("-inf"), tl.float32)  # in base 2
        mass, total = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS,), tl.float32)
        for piece in range(split * span, tl.minimum((split + 1) * span, size), COLUMNS):
            tile = logit_tile(states, weight, first, piece, live, size, WIDTH, ROWS, COLUMNS, DEPTH)
            total += tl.sum(tile, 1)
            tile = tl.where(tl.arange(0, COLUMNS)[None, :] < size - piece, tile, float("-inf"))
            higher = tl.maximum(top, tl.max(tile, 1) * LOG2_E)
            powers = tl.exp2(tile * LOG2_E - higher[:, None])
            mass, top = mass * tl.exp2(top - higher) + tl.sum(powers, 1), higher
        slots = first + tl.arange(0, ROWS)
        rows = tl.load(order + slots, slots < live, other=0)
        at = parts + rows.to(tl.int64) * 2 * tl.num_programs(1) + split
        tl.store(at, (top + tl.log2(mass)) / LOG2_E, slots < live)
        tl.store(at + tl.num_programs(1), total, slots < live)


@triton.jit(do_not_specialize=["longest", "splits"])
def _score_arcs(
    hidden: tl.tensor, weight: tl.tensor, arcs: tl.tensor, parts: tl.tensor, scores: tl.tensor,
    normalisers: tl.tensor, uniform: tl.tensor, size: tl.tensor, longest: tl.tensor,
    splits: tl.tensor, WIDTH: tl.constexpr,
    ARCS: tl.constexpr, SPLITS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:
    """One row: joins its parts, and takes a dot product for each arc."""
    row, k = tl.program_id(0).to(tl.int64), tl.arange(0, ARCS)
    pieces = tl.load(arcs + row * longest + k, k < longest, other=-1)
    logits, normaliser, mean = tl.zeros((ARCS,), tl.float32), 0.0, 0.0
    if tl.max(pieces) >= 0:
        split = tl.arange(0, SPLITS)
        at = parts + row * 2 * splits + split
        partial = tl.load(at, split < splits, other=float("-inf"))
        mean = tl.sum(tl.load(at + splits, split < splits, other=0.0)) / size
        top = tl.max(partial)
        normaliser = top + tl.log(tl.sum(tl.exp(partial - top)))
        for start in range(0, WIDTH, DEPTH):
            depth = start + tl.arange(0, DEPTH)
            state = tl.load(hidden + row * WIDTH + depth, depth < WIDTH, other=0.0)
            embeddings = load_rows(weight, pieces, (pieces >= 0) & (pieces < size), depth, WIDTH)
            logits += tl.sum(embeddings.to(tl.float32) * state.to(tl.float32)[None, :], 1)
    score = tl.where(pieces < size, logits - normaliser, float("nan"))
    tl.store(scores + row * longest + k, tl.where(pieces < 0, float("-inf"), score), k < longest)
    tl.store(normalisers + row, normaliser)
    tl.store(uniform + row, normaliser - mean)
# fmt: on
