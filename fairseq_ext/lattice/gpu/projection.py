"""The forward projection: each row's logsumexp, and the few logits that are arcs."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fairseq_ext.lattice.gpu.tiles import load_tile, logit_tile, tiling

SPLITS = 32  # parts of the vocabulary that run side by side, so that a small batch fills the GPU


def project(hidden: Tensor, weight: Tensor, arcs: Tensor) -> tuple[Tensor, Tensor]:
    (rows, longest), (size, width), tiles = arcs.shape, weight.shape, tiling(hidden.dtype)
    live = (arcs >= 0).any(1)
    order, count = live.byte().argsort(descending=True, stable=True), live.sum()
    span = triton.cdiv(size, SPLITS * tiles["TILE"]) * tiles["TILE"]
    splits = triton.cdiv(size, span)
    partial = hidden.new_empty((rows, splits), dtype=torch.float32)
    scores, normalisers = partial.new_empty(arcs.shape), partial.new_empty(rows)
    with torch.cuda.device_of(hidden):
        _partial_logsumexp[triton.cdiv(rows, tiles["TILE"]), splits](
            hidden, weight, order, count, partial, size, width, span, **tiles
        )
        _score_arcs[rows,](
            hidden, weight, arcs, partial, scores, normalisers, size, width, longest, splits,
            ARCS=triton.next_power_of_2(longest), SPLITS=SPLITS, DEPTH=128, num_warps=2,
        )  # fmt: skip
    return scores, normalisers


@triton.jit
def _partial_logsumexp(
    hidden: tl.tensor,
    weight: tl.tensor,
    order: tl.tensor,
    count: tl.tensor,
    partial: tl.tensor,
    size: tl.tensor,
    width: tl.tensor,
    span: tl.tensor,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """One tile of the rows ``order[:count]``, over ``span`` pieces of the vocabulary."""
    first, split, live = tl.program_id(0) * TILE, tl.program_id(1), tl.load(count)
    if first < live:
        slots = first + tl.arange(0, TILE)
        rows_ok = slots < live
        rows = tl.load(order + slots, rows_ok, other=0)
        top, mass = tl.full((TILE,), float("-inf"), tl.float32), tl.zeros((TILE,), tl.float32)
        for start in range(split * span, tl.minimum((split + 1) * span, size), TILE):
            pieces = start + tl.arange(0, TILE)
            ok = pieces < size
            logits = logit_tile(hidden, rows, rows_ok, weight, pieces, ok, width, TILE, DEPTH)
            logits = tl.where(ok[None, :], logits, float("-inf"))
            higher = tl.maximum(top, tl.max(logits, 1))
            mass = mass * tl.exp(top - higher) + tl.sum(tl.exp(logits - higher[:, None]), 1)
            top = higher
        tl.store(partial + rows * tl.num_programs(1) + split, top + tl.log(mass), rows_ok)


@triton.jit(do_not_specialize=["longest"])
def _score_arcs(
    hidden: tl.tensor,
    weight: tl.tensor,
    arcs: tl.tensor,
    partial: tl.tensor,
    scores: tl.tensor,
    normalisers: tl.tensor,
    size: tl.tensor,
    width: tl.tensor,
    longest: tl.tensor,
    splits: tl.tensor,
    ARCS: tl.constexpr,
    SPLITS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """One row: joins its partial logsumexps, and takes a dot product for each arc."""
    row, k = tl.program_id(0).to(tl.int64), tl.arange(0, ARCS)
    pieces = tl.load(arcs + row * longest + k, k < longest, other=-1)
    logits, normaliser = tl.zeros((ARCS,), tl.float32), 0.0
    if tl.max(pieces) >= 0:
        split = tl.arange(0, SPLITS)
        parts = tl.load(partial + row * splits + split, split < splits, other=float("-inf"))
        top = tl.max(parts)
        normaliser = top + tl.log(tl.sum(tl.exp(parts - top)))
        for start in range(0, width, DEPTH):
            depth = start + tl.arange(0, DEPTH)
            state = tl.load(hidden + row * width + depth, depth < width, other=0.0)
            embeddings = load_tile(weight, pieces, (pieces >= 0) & (pieces < size), depth, width)
            logits += tl.sum(embeddings.to(tl.float32) * state.to(tl.float32)[None, :], 1)
    score = tl.where(pieces < size, logits - normaliser, float("nan"))
    tl.store(scores + row * longest + k, tl.where(pieces < 0, float("-inf"), score), k < longest)
    tl.store(normalisers + row, normaliser)
