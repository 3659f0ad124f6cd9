"""The keys and values that a decoder has already computed, while it searches."""

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.layers.attention import Attention, Keys
from fairseq_ext.layers.packing import Packing

_FIRST_CAPACITY = 96  # positions


class Cache:
    """One row a hypothesis. Rows differ in length, and a step may add several positions to each.

    Args:
        rows: the most rows that it will hold.
    """

    def __init__(self, rows: int, device: torch.device) -> None:
        self._device = device
        self._lengths = np.zeros(rows, np.int64)
        self._rows = rows
        self._buffers: dict[Attention, Tensor] = {}  # each [2, rows, capacity, D]

    def reorder(self, parents: np.ndarray) -> None:
        """Make row ``i`` a copy of row ``parents[i]``. Only the rows that change are moved."""
        self._lengths, self._rows = self._lengths[parents], len(parents)
        moved = np.flatnonzero(parents != np.arange(len(parents)))
        to, source = self._tensor(moved), self._tensor(parents[moved])
        used = self._lengths[moved].max(initial=0)
        for buffer in self._buffers.values():
            filled = buffer[:, :, :used]
            filled.index_copy_(1, to, filled.index_select(1, source))

    def extend(self, counts: np.ndarray) -> Packing:
        """Make ready for ``counts[i]`` new positions in row ``i``; returns how they are packed."""
        starts = self._lengths[: len(counts)]
        self._lengths = starts + counts
        offsets = np.arange(counts.max())
        new = offsets < counts[:, None]
        positions = starts[:, None] + offsets  # [rows, new]
        self._new = self._tensor(new.nonzero()[0]), self._tensor(positions[new])
        everything = torch.arange(self._lengths.max(), device=self._device)
        self._mask = (everything <= self._tensor(positions)[:, :, None])[:, None]
        return Packing(*new.shape, None if new.all() else self._tensor(np.flatnonzero(new)))

    def keys_for(self, attention: Attention, x: Tensor, packing: Packing) -> Keys:
        keys, values, used = attention.k_proj(x), attention.v_proj(x), self._mask.shape[3]
        buffer = self._buffers.get(attention)
        if buffer is None or buffer.shape[2] < used:
            larger = keys.new_zeros(2, self._rows, max(_FIRST_CAPACITY, 3 * used // 2), keys.shape[1])
            if buffer is not None:
                larger[:, :, : buffer.shape[2]] = buffer[:, : self._rows]
            buffer = self._buffers[attention] = larger
        buffer[0][self._new], buffer[1][self._new] = keys, values
        return Keys(buffer[0, : packing.batch, :used], buffer[1, : packing.batch, :used], self._mask)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
