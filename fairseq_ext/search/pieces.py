"""Moves of one piece at a time, within each sentence's limits."""

import math
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.folder.binary import EOS, UNK
from fairseq_ext.search.options import SearchOptions


class PieceReader(Protocol):
    """A model's side of the search. The methods are as in `loop.Moves`."""

    stride: int
    log_probs: Tensor  # [rows, V], of the next piece

    def output(self, row: int, pieces: np.ndarray) -> Any: ...

    def read_pieces(self, parents: Tensor, pieces: Tensor, sentences: np.ndarray) -> None: ...


class PieceMoves:
    """`loop.Moves` whose symbols are pieces, except those in ``never``."""

    def __init__(
        self, reader: PieceReader, never: np.ndarray, limits: np.ndarray, options: SearchOptions
    ) -> None:
        self._reader, self._limits, self._options = reader, limits, options
        self._never = torch.from_numpy(never).to(reader.log_probs.device)
        self._written, self.stride, self.output = 0, reader.stride, reader.output

    @property
    def lengths(self) -> np.ndarray:
        return np.full(len(self._reader.log_probs), self._written + 1)

    def log_probs(self) -> Tensor:
        log_probs = self._reader.log_probs.index_fill_(1, self._never, -math.inf)
        by_sentence = log_probs.unflatten(0, (len(self._limits), -1))
        if self._options.unkpen:
            log_probs[:, UNK] -= self._options.unkpen
        if len(full := np.flatnonzero(self._limits <= self._written)):
            ending = by_sentence[full, :, EOS]
            by_sentence[full] = -math.inf
        if self._written < self._options.min_len:
            log_probs[:, EOS] = -math.inf
        if len(full):
            by_sentence[full, :, EOS] = ending
        return log_probs

    def advance(self, parents: Tensor, symbols: Tensor, sentences: np.ndarray) -> None:
        self._limits, self._written = self._limits[sentences], self._written + 1
        self._reader.read_pieces(parents, symbols, sentences)
