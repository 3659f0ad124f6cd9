"""Runs an ensemble's decoders a step at a time, while a search picks their rows."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.layers.attention import Source
from fairseq_ext.layers.stacks import Decoder
from fairseq_ext.products import product


def average(log_probs: list[Tensor]) -> Tensor:
    """The log of the mean probability."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))


class Steps:
    """The decoders, with the memories of the ``count`` sentences that are still in play."""

    def __init__(
        self,
        decoders: Sequence[Decoder],
        memories: Sequence[Source | None],
        count: int,
        temperature: float,
    ) -> None:
        self.decoders, self.memories, self.count = decoders, memories, count
        self._temperature, self.device = temperature, decoders[0].output_projection.weight.device

    def select(self, sentences: np.ndarray) -> None:
        """Go on with these sentences only."""
        if len(sentences) < self.count:
            self.count, kept = len(sentences), self.tensor(sentences)
            self.memories = [memory and memory.select(kept) for memory in self.memories]

    def pieces(self, states: Sequence[Tensor]) -> Tensor:
        """The log-probabilities of the pieces, from each decoder's states."""
        weights = [decoder.output_projection.weight for decoder in self.decoders]
        return self.log_probs(list(map(product, states, weights)))

    def log_probs(self, logits: Sequence[Tensor]) -> Tensor:
        """From each decoder's logits, which are overwritten."""
        each = [own.float() for own in logits]
        if self._temperature != 1:
            each = [own.div_(self._temperature) for own in each]
        return average([torch.log_softmax(own, -1, out=own) for own in each])

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)
