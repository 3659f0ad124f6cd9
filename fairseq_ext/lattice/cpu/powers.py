"""The step between the products: from a tile of logits to the powers that a softmax sums."""

import math

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.compiled import compiled

_BITS = {torch.float32: torch.int32, torch.bfloat16: torch.int16}
_MOST_THREADS = 8  # with more, torch's passes on all of them beat our one pass on one
_LOG2_E = np.float32(math.log2(math.e))
_SERIES = tuple(np.float32(math.log(2) ** k / math.factorial(k)) for k in range(6, -1, -1))


def exponentiate(tile: Tensor) -> tuple[Tensor, Tensor]:
    """Turns each row into ``exp(row - top)``, and returns its ``top`` and its sum, ``[R, 1]``."""
    if tile.is_cpu and tile.dtype in _BITS and torch.get_num_threads() <= _MOST_THREADS:
        tops, masses = _exponentiate(tile.view(_BITS[tile.dtype]).numpy())
        return torch.from_numpy(tops), torch.from_numpy(masses)
    wide = tile.to(torch.promote_types(tile.dtype, torch.float32))
    top = wide.amax(1, keepdim=True)
    tile.copy_(wide.sub_(top).exp_())
    return top, wide.sum(1, keepdim=True)


@compiled(fastmath={"contract", "reassoc"})
def _exponentiate(tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On the floats' bits: numba has no bfloat16, and vectorises no maximum of floats."""
    missing = 32 - np.iinfo(tile.dtype).bits  # a bfloat16 is the upper half of a float32
    rounding = 1 << missing >> 1
    tops, masses = np.empty((len(tile), 1), np.float32), np.empty((len(tile), 1), np.float32)
    for r in range(len(tile)):
        row, highest = tile[r], np.int32(-(2**31))
        for c in range(len(row)):
            highest = max(highest, _ordered(np.int32(row[c] << missing)))
        top, mass = np.int32(_ordered(highest)).view(np.float32), np.float32(0)
        for c in range(len(row)):
            power = _exp(np.int32(row[c] << missing).view(np.float32) - top)
            row[c] = np.int32(np.float32(power).view(np.int32) + rounding) >> missing
            mass += power
        tops[r], masses[r] = top, mass
    return tops, masses


@compiled()
def _ordered(bits: np.int32) -> np.int32:
    """From a float's bits to an integer that sorts as the float does, and back."""
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@compiled(fastmath={"contract"})
def _exp(x: np.float32) -> np.float32:
    """For ``x <= 0``. Unlike a call to the C library, it vectorises."""
    x *= _LOG2_E
    x = np.float32(-127) if x < -127 else x
    whole, power = np.rint(x), np.float32(0)
    for coefficient in _SERIES:
        power = power * (x - whole) + coefficient
    exponent = np.float32(whole + np.float32(2**23 + 127)).view(np.int32)  # in the lowest bits
    return power * np.int32(exponent << 23).view(np.float32)
