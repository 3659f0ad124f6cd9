"""Batches without their padding."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Packing:
    """Where ``N`` packed positions stand in a padded batch ``[B, T]``.

    Layers work on packed states ``[N, D]``, and only attention spreads them out.
    """

    batch: int
    steps: int
    slots: Tensor | None = None  # [N] indices into the flattened batch; None if it is full

    @classmethod
    def of(cls, batch: int, steps: int, slots: Tensor) -> "Packing":
        """For slots in ascending order."""
        return cls(batch, steps, slots if slots.shape[0] < batch * steps else None)

    def spread(self, packed: Tensor) -> Tensor:
        """``[N, D]`` to ``[B, T, D]``, with zeros for padding."""
        if self.slots is not None:
            padded = packed.new_zeros(self.batch * self.steps, packed.shape[1])
            packed = padded.index_copy_(0, self.slots, packed)
        return packed.view(self.batch, self.steps, -1)

    def pack(self, padded: Tensor) -> Tensor:
        """``[B, T, ...]`` to ``[N, D]``."""
        flat = padded.reshape(self.batch * self.steps, -1)
        return flat if self.slots is None else flat.index_select(0, self.slots)
