"""The forward projection: each row's logsumexp, and the few logits that are arcs."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fairseq_ext.lattice.backend import Projection
from fairseq_ext.lattice.gpu.rows import select
from fairseq_ext.lattice.gpu.tiles import ceil_div, lanes, load_tile, logit_tile, tiling

# The vocabulary is split into parts that run side by side, so that any batch fills the GPU.
PROGRAMS, MOST_SPLITS = 2048, 64
_LOG2_E = tl.constexpr(1.4426950408889634)


def project(hidden: Tensor, weight: Tensor, arcs: Tensor, *, dense: bool) -> Projection:
    (rows, longest), (size, width) = arcs.shape, weight.shape
    tiles = tiling(hidden.dtype, width, hidden.device).logsumexp
    down = ceil_div(rows, tiles.rows)
    wanted = min(ceil_div(PROGRAMS, max(1, down)), MOST_SPLITS)
    span = ceil_div(size, wanted * tiles.columns) * tiles.columns
    splits = ceil_div(size, span)
    parts = hidden.new_empty((rows, 2, splits), dtype=torch.float32)
    results = parts.new_empty(arcs.shape), parts.new_empty(rows), parts.new_empty(rows)
    with torch.cuda.device_of(hidden):
        selection = select((arcs >= 0).any(1), 0.0)
        _reduce_logits[down, splits](
            hidden, weight, *selection, parts, size, span, width, **tiles.options()
        )
        _score_arcs[rows,](
            hidden, weight, arcs, parts, *results, size, longest, splits, width,
            ARCS=lanes(longest), SPLITS=MOST_SPLITS, DEPTH=128, num_warps=2,
        )  # fmt: skip
    return Projection(*results)


# fmt: off
@triton.jit
def _reduce_logits(
    hidden: tl.tensor, weight: tl.tensor, order: tl.tensor, count: tl.tensor, parts: tl.tensor,
    size: tl.tensor, span: tl.tensor, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:
    """The logsumexp and the sum of ``span`` logits, for one tile of the rows ``order[:count]``."""
    first, split, live = tl.program_id(0) * ROWS, tl.program_id(1), tl.load(count)
    if first < live:
        slots = first + tl.arange(0, ROWS)
        rows = tl.load(order + slots, slots < live, other=0)
        top = tl.full((ROWS,), float("-inf"), tl.float32)  # in bits, so that a power is two steps
        mass, total = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS,), tl.float32)
        for start in range(split * span, tl.minimum((split + 1) * span, size), COLUMNS):
            pieces = start + tl.arange(0, COLUMNS)
            ok = pieces < size
            logits = logit_tile(hidden, rows, slots < live, weight, pieces, ok, WIDTH, DEPTH)
            total += tl.sum(logits, 1)
            logits = tl.where(ok[None, :], logits, float("-inf"))
            higher = tl.maximum(top, tl.max(logits, 1) * _LOG2_E)
            powers = tl.exp2(logits * _LOG2_E - higher[:, None])
            mass, top = mass * tl.exp2(top - higher) + tl.sum(powers, 1), higher
        at = parts + rows.to(tl.int64) * 2 * tl.num_programs(1) + split
        tl.store(at, (top + tl.log2(mass)) / _LOG2_E, slots < live)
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
            embeddings = load_tile(weight, pieces, (pieces >= 0) & (pieces < size), depth, WIDTH)
            logits += tl.sum(embeddings.to(tl.float32) * state.to(tl.float32)[None, :], 1)
    score = tl.where(pieces < size, logits - normaliser, float("nan"))
    tl.store(scores + row * longest + k, tl.where(pieces < 0, float("-inf"), score), k < longest)
    tl.store(normalisers + row, normaliser)
    tl.store(uniform + row, normaliser - mean)
# fmt: on
