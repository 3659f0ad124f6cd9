"""Moves of one piece at a time, within each sentence's limits."""

import math
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.folder.binary import EOS, PAD, UNK
from fairseq_ext.search.options import SearchOptions


class PieceReader(Protocol):
    """A model's side of the search."""

    log_probs: Tensor  # [rows, V], of the next piece

    def text(self, row: int) -> bytes:
        """What the row has written, as int32."""

    def read_pieces(self, parents: np.ndarray, pieces: np.ndarray, sentences: np.ndarray) -> None:
        """As `loop.Moves.advance`."""


class PieceMoves:
    """`loop.Moves` whose symbols are pieces, except those in ``never``."""

    def __init__(
        self, reader: PieceReader, never: np.ndarray, limits: np.ndarray, options: SearchOptions
    ) -> None:
        self._reader, self._limits, self._options = reader, limits, options
        self._never = torch.from_numpy(never).to(reader.log_probs.device)
        self._written = 0

    @property
    def lengths(self) -> np.ndarray:
        return np.full(len(self._limits), self._written + 1)

    def log_probs(self) -> Tensor:
        log_probs = self._reader.log_probs.index_fill_(1, self._never, -math.inf)
        log_probs[:, UNK] -= self._options.unkpen
        ending = log_probs[:, EOS].clone()
        if self._written < self._options.min_len:
            log_probs[:, EOS] = -math.inf
        if len(full := np.flatnonzero(self._limits <= self._written)):
            log_probs[full] = -math.inf
            log_probs[full, EOS] = ending[full]
        return log_probs

    def output(self, row: int) -> bytes:
        return self._reader.text(row)

    def advance(self, parents: np.ndarray, symbols: np.ndarray, sentences: np.ndarray) -> None:
        self._limits, self._written = self._limits[parents], self._written + 1
        pieces = np.where(symbols == PAD, UNK, symbols)  # only a dead row picks padding
        self._reader.read_pieces(parents, pieces, sentences)
