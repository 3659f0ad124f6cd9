"""The sizes of the kernels' tiles. They are fixed, so a batch of a new shape never stalls."""

from functools import cache
from typing import Any, NamedTuple

import torch


class Tiles(NamedTuple):
    """A product's output comes in ``rows`` by ``columns``, summed ``depth`` terms at a time."""

    rows: int
    columns: int
    depth: int
    warps: int
    stages: int

    def options(self) -> dict[str, Any]:
        names = "ROWS", "COLUMNS", "DEPTH", "num_warps", "num_stages"
        return dict(zip(names, self, strict=True))


class Tiling(NamedTuple):
    """The tiles of each kernel that multiplies matrices.

    ``gradients.depth`` must divide ``softmax.rows``: only whole tiles of rows are written.
    """

    logsumexp: Tiles
    softmax: Tiles
    gradients: Tiles


# These fit the 99 KiB of shared memory that the smallest Ampere and Ada cards give a block.
_HALF = Tiling(*[Tiles(128, 128, 64, 4, 3)] * 3)
_SINGLE = Tiling(*[Tiles(64, 64, 32, 4, 2)] * 3)


@cache
def is_hopper(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] == 9


def tiling(weight: torch.Tensor) -> Tiling:
    if weight.dtype == torch.float64:
        raise TypeError("on a GPU the loss takes float16, bfloat16 or float32, not float64")
    return _SINGLE if weight.dtype == torch.float32 else _HALF


def lanes(longest: int) -> int:
    """Room for a row's arcs. Batches differ in their longest piece, but share their kernels."""
    return max(16, 1 << (longest - 1).bit_length())


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
