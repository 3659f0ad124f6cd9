"""How the kernels move tiles of contiguous matrices, and multiply them."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from fairseq_ext.lattice.gpu.tiling import is_hopper

try:
    from triton.tools.tensor_descriptor import TensorDescriptor
except ImportError:  # before Triton 3.4
    TensorDescriptor = None

LOG2_E = tl.constexpr(1.4426950408889634)  # in base 2, a power of a logit takes two steps


def in_tiles(matrix: Tensor, rows: int, columns: int) -> Any:
    """The matrix for `load_tile` and `store_tile`: described to Hopper's copy engine, if it can."""
    aligned = (matrix.data_ptr() | matrix.shape[1] * matrix.element_size()) % 16 == 0
    if TensorDescriptor and aligned and is_hopper(matrix.device):
        return TensorDescriptor.from_tensor(matrix, [rows, columns])
    return matrix


# fmt: off
@triton.jit
def load_tile(
    matrix: tl.tensor, row: tl.tensor, column: tl.tensor, height: tl.tensor, width: tl.tensor,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> tl.tensor:
    """The tile whose corner is at ``row`` and ``column``, with zeros outside the matrix."""
    if isinstance(matrix, tl.tensor):
        at, inside = _places(matrix, row, column, height, width, ROWS, COLUMNS)
        tile = tl.load(at, inside, other=0.0)
    else:
        tile = matrix.load([row, column])
    return tile


@triton.jit
def store_tile(
    matrix: tl.tensor, row: tl.tensor, column: tl.tensor, height: tl.tensor, width: tl.tensor,
    tile: tl.tensor,
) -> None:
    if isinstance(matrix, tl.tensor):
        at, inside = _places(matrix, row, column, height, width, tile.shape[0], tile.shape[1])
        tl.store(at, tile.to(matrix.dtype.element_ty), inside)
    else:
        matrix.store([row, column], tile.to(matrix.dtype))


@triton.jit
def _places(
    matrix: tl.tensor, row: tl.tensor, column: tl.tensor, height: tl.tensor, width: tl.tensor,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    down, across = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    corner = matrix + tl.cast(row, tl.int64) * width + column
    return corner + (down * width + across), (down < height - row) & (across < width - column)


@triton.jit
def load_rows(
    matrix: tl.tensor, rows: tl.tensor, rows_ok: tl.tensor, columns: tl.tensor, width: tl.tensor
) -> tl.tensor:
    """``matrix[rows][:, columns]`` of a plain matrix, with zeros outside it."""
    at = matrix + rows.to(tl.int64)[:, None] * width + columns[None, :]
    return tl.load(at, rows_ok[:, None] & (columns < width)[None, :], other=0.0)


@triton.jit
def multiply_add(left: tl.tensor, right: tl.tensor, total: tl.tensor) -> tl.tensor:
    if left.dtype == tl.float32:  # three TF32 products keep float32's accuracy on tensor cores
        total = tl.dot(left, right, total, input_precision="tf32x3")
    else:
        total = tl.dot(left, right, total)
    return total


@triton.jit
def logit_tile(
    states: tl.tensor, weight: tl.tensor, row: tl.tensor, piece: tl.tensor, rows: tl.tensor,
    size: tl.tensor, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> tl.tensor:
    """A tile of ``states @ weight.T``, in float32."""
    logits = tl.zeros((ROWS, COLUMNS), tl.float32)
    for unit in range(0, WIDTH, DEPTH):
        left = load_tile(states, row, unit, rows, WIDTH, ROWS, DEPTH)
        right = load_tile(weight, piece, unit, size, WIDTH, COLUMNS, DEPTH)
        logits = multiply_add(left, tl.trans(right), logits)
    return logits
# fmt: on
