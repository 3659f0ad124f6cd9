"""Runs an ensemble's decoders a step at a time, while a search picks their rows."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.layers.attention import Memory
from fairseq_ext.layers.cache import Cache
from fairseq_ext.layers.stacks import Decoder
from fairseq_ext.products import product


def average(log_probs: list[Tensor]) -> Tensor:
    """The log of the mean probability."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))


class Steps:
    """Each of ``count`` sentences starts with one row, and has at most ``beam``."""

    def __init__(
        self,
        decoders: Sequence[Decoder],
        memories: Sequence[Memory | None],
        count: int,
        beam: int,
        temperature: float,
    ) -> None:
        self._decoders, self._memories, self._count = decoders, memories, count
        self._temperature, self._device = temperature, decoders[0].output_projection.weight.device
        self._caches = [Cache(count * beam, self._device) for _ in decoders]

    def reorder(self, parents: np.ndarray, sentences: np.ndarray) -> None:
        """As `search.loop.Moves.advance`, before the new symbols are read."""
        if len(sentences) < self._count:
            self._count, kept = len(sentences), self._tensor(sentences)
            self._memories = [memory and memory.select(kept) for memory in self._memories]
        for cache in self._caches:
            cache.reorder(parents)

    def predict(self, inputs: np.ndarray, counts: np.ndarray) -> Tensor:
        """Read ``counts[i]`` packed inputs into row ``i``; the next piece's log-probabilities."""
        packed, last, log_probs = self._tensor(inputs), self._tensor(counts.cumsum() - 1), []
        for decoder, cache, memory in zip(
            self._decoders, self._caches, self._memories, strict=True
        ):
            states = decoder(packed, cache.extend(counts), cache, memory)[last] / self._temperature
            logits = product(states, decoder.output_projection.weight).float()
            log_probs.append(torch.log_softmax(logits, 1, out=logits))
        return average(log_probs)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
