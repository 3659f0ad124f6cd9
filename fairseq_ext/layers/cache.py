"""The keys and values that a decoder has already computed, while it searches."""

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.layers.attention import Attention, Keys
from fairseq_ext.layers.packing import Packing

_FIRST_CAPACITY = 96  # positions


class EvenCache:
    """One row a hypothesis, and one position a step for each. Nothing here syncs with the host."""

    def __init__(self) -> None:
        self._parents: Tensor | None = None
        self._filled: dict[Attention, Tensor] = {}  # each [positions, rows, 2, D]
        self._storage: dict[tuple[Attention, int], Tensor] = {}  # two each, written in turn

    def reorder(self, parents: Tensor) -> None:
        """Make row ``i`` a copy of row ``parents[i]``, as the next position is added."""
        self._parents = parents

    def keys_for(self, attention: Attention, x: Tensor, packing: Packing) -> Keys:
        used = len(self._filled.get(attention, ()))
        size, turn = (used + 1) * 2 * x.numel(), (attention, used % 2)
        if len(self._storage.get(turn, ())) < size:
            self._storage[turn] = x.new_empty(16 * size if used < 2 else 2 * size)
        filled = self._storage[turn][:size].view(used + 1, len(x), 2, -1)
        if self._parents is not None:
            torch.index_select(self._filled[attention], 1, self._parents, out=filled[:used])
        torch.stack([attention.k_proj(x), attention.v_proj(x)], 1, out=filled[used])
        self._filled[attention] = filled
        keys, values = filled.permute(2, 1, 0, 3)
        return Keys(keys, values, None)


class Cache:
    """One row a hypothesis. Rows differ in length, and a step may add several positions to each.

    Args:
        rows: the most rows that it will hold.
    """

    def __init__(self, rows: int, device: torch.device) -> None:
        self._device = device
        self._lengths = np.zeros(rows, np.int64)
        self._rows = rows
        self._buffers: dict[Attention, Tensor] = {}  # each [rows, capacity, 2, D]

    def reorder(self, parents: np.ndarray) -> None:
        """Make row ``i`` a copy of row ``parents[i]``. Only the rows that change are moved."""
        self._lengths, self._rows = self._lengths[parents], len(parents)
        moved = np.flatnonzero(parents != np.arange(len(parents)))
        to, source = self._tensor(moved), self._tensor(parents[moved])
        used = self._lengths[moved].max(initial=0)
        for buffer in self._buffers.values():
            filled = buffer[:, :used]
            filled.index_copy_(0, to, filled.index_select(0, source))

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
        slots = None if new.all() else self._tensor(np.flatnonzero(new))
        return Packing(len(counts), len(offsets), slots)

    def keys_for(self, attention: Attention, x: Tensor, packing: Packing) -> Keys:
        new, used = torch.stack([attention.k_proj(x), attention.v_proj(x)], 1), self._mask.shape[3]
        buffer = self._buffers.get(attention)
        if buffer is None or buffer.shape[1] < used:
            larger = new.new_zeros(self._rows, max(_FIRST_CAPACITY, 3 * used // 2), *new.shape[1:])
            if buffer is not None:
                larger[:, : buffer.shape[1]] = buffer[: self._rows]
            buffer = self._buffers[attention] = larger
        buffer[self._new] = new
        keys, values = buffer[: packing.batch, :used].unbind(2)
        return Keys(keys, values, self._mask)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device, non_blocking=True)
