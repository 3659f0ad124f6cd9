"""Matrix products through the faster of the libraries that torch ships.

On a CPU torch sends float32 products to MKL, which keeps its widest instructions for Intel's
processors. oneDNN, also built in, uses them on any, and is about twice as fast on AMD's.
"""

import torch
from torch import Tensor
from torch.nn.functional import linear

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
# Elsewhere bfloat16 products are emulated, and slower than float32's.
HAS_BFLOAT16 = _HAS_ONEDNN and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
_SMALLEST = 1 << 21  # multiplications; below this, oneDNN's set-up costs more than it saves


def is_large_on_cpu(left: Tensor, right: Tensor) -> bool:
    return left.is_cpu and left.shape[0] * right.numel() >= _SMALLEST and _HAS_ONEDNN


def suits_onednn(left: Tensor, right: Tensor) -> bool:
    return (
        is_large_on_cpu(left, right)
        and left.dtype == right.dtype
        and (left.dtype == torch.float32 or (left.dtype == torch.bfloat16 and HAS_BFLOAT16))
        and (not torch.is_autocast_enabled("cpu") or torch.get_autocast_dtype("cpu") == left.dtype)
    )


def in_usual_rows(matrix: Tensor) -> Tensor:
    """The matrix, with rows of zeros up to one of eight heights in each doubling.

    oneDNN compiles and keeps a kernel for each shape. With a new shape in every batch, those would
    take gigabytes.
    """
    rows = matrix.shape[0]
    missing = -rows % (1 << max(0, rows.bit_length() - 4))
    return torch.cat([matrix, matrix.new_zeros(missing, matrix.shape[1])]) if missing else matrix


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """``left @ right.T + bias`` for two matrices, outside autograd."""
    if not suits_onednn(left, right):
        return linear(left, right, bias)
    bias = None if bias is None else bias.to(left.dtype)
    result = torch.ops.mkldnn._linear_pointwise(in_usual_rows(left), right, bias, "none", [], "")
    return result[: left.shape[0]].detach()
