"""What the projection's kernels share: their tile sizes, and one tile of logits."""

from typing import Any

import torch
import triton
import triton.language as tl

# Fixed, not autotuned, so that a batch of a new shape never stalls. All fit the 99 KiB of shared
# memory that the smallest Ampere and Ada cards give a block.
_HALF = {"TILE": 128, "DEPTH": 64, "num_warps": 8, "num_stages": 3}
_SINGLE = {"TILE": 64, "DEPTH": 32, "num_warps": 4, "num_stages": 2}


def tiling(dtype: torch.dtype) -> dict[str, Any]:
    """Launch options: square tiles of side ``TILE``, summed ``DEPTH`` terms at a time."""
    if dtype == torch.float64:
        raise TypeError("on a GPU the lattice loss takes float16, bfloat16 or float32, not float64")
    return _SINGLE if dtype == torch.float32 else _HALF


@triton.jit
def multiply_add(left: tl.tensor, right: tl.tensor, total: tl.tensor) -> tl.tensor:
    if left.dtype == tl.float32:  # three TF32 products keep float32's accuracy on tensor cores
        total = tl.dot(left, right, total, input_precision="tf32x3")
    else:
        total = tl.dot(left, right, total)
    return total


@triton.jit
def load_tile(
    matrix: tl.tensor, rows: tl.tensor, rows_ok: tl.tensor, columns: tl.tensor, width: tl.tensor
) -> tl.tensor:
    """``matrix[rows][:, columns]`` of a contiguous matrix, with zeros outside it."""
    at = matrix + rows.to(tl.int64)[:, None] * width + columns[None, :]
    return tl.load(at, rows_ok[:, None] & (columns < width)[None, :], other=0.0)


@triton.jit
def logit_tile(
    hidden: tl.tensor,
    rows: tl.tensor,
    rows_ok: tl.tensor,
    weight: tl.tensor,
    pieces: tl.tensor,
    pieces_ok: tl.tensor,
    width: tl.tensor,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> tl.tensor:
    """``hidden[rows] @ weight[pieces].T`` in float32."""
    logits = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, width, DEPTH):
        depth = start + tl.arange(0, DEPTH)
        states = load_tile(hidden, rows, rows_ok, depth, width)
        embeddings = load_tile(weight, pieces, pieces_ok, depth, width)
        logits = multiply_add(states, tl.trans(embeddings), logits)
    return logits
