"""What the kernels share: their tile sizes, and one tile of logits."""

from functools import cache
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl


class Tiles(NamedTuple):
    """A product's output comes in ``rows`` by ``columns``, summed ``depth`` terms at a time."""

    rows: int
    columns: int
    depth: int
    warps: int
    stages: int
    registers: int | None = None

    def options(self) -> dict[str, Any]:
        names = "ROWS", "COLUMNS", "DEPTH", "num_warps", "num_stages", "maxnreg"
        return dict(zip(names, self, strict=True))


class Tiling(NamedTuple):
    """The tiles of each kernel that multiplies matrices."""

    logsumexp: Tiles
    softmax: Tiles
    gradients: Tiles


# Fixed, not autotuned, so that a batch of a new shape never stalls. All fit the 99 KiB of shared
# memory that the smallest Ampere and Ada cards give a block.
_HALF = Tiling(*[Tiles(128, 128, 64, 8, 3)] * 3)
_SINGLE = Tiling(*[Tiles(64, 64, 32, 4, 2)] * 3)


@cache
def tiling(dtype: torch.dtype, width: int, device: torch.device) -> Tiling:
    if dtype == torch.float64:
        raise TypeError("on a GPU the loss takes float16, bfloat16 or float32, not float64")
    return _SINGLE if dtype == torch.float32 else _HALF


def lanes(longest: int) -> int:
    """Room for a row's arcs. Batches differ in their longest piece, but share their kernels."""
    return max(16, 1 << (longest - 1).bit_length())


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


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


# fmt: off
@triton.jit
def logit_tile(
    hidden: tl.tensor, rows: tl.tensor, rows_ok: tl.tensor, weight: tl.tensor, pieces: tl.tensor,
    pieces_ok: tl.tensor, WIDTH: tl.constexpr, DEPTH: tl.constexpr,
) -> tl.tensor:
    """``hidden[rows] @ weight[pieces].T`` in float32."""
    logits = tl.zeros((rows.shape[0], pieces.shape[0]), tl.float32)
    for start in range(0, WIDTH, DEPTH):
        depth = start + tl.arange(0, DEPTH)
        states = load_tile(hidden, rows, rows_ok, depth, WIDTH)
        embeddings = load_tile(weight, pieces, pieces_ok, depth, WIDTH)
        logits = multiply_add(states, tl.trans(embeddings), logits)
    return logits
# fmt: on
