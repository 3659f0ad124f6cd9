"""The default search, which moves a piece at a time.

A hypothesis follows one segmentation while it grows, so its running score is a lower bound. Those
that end as the same text are merged, and the generator then scores each over all segmentations.
"""

import math

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.dpe.ensemble import Ensemble, Prefixes
from fairseq_ext.folder.binary import EOS, PAD, UNK
from fairseq_ext.search.options import SearchOptions


class PieceMoves:
    """`search.loop.Moves` whose symbols are pieces."""

    def __init__(self, ensemble: Ensemble, limits: np.ndarray, options: SearchOptions) -> None:
        self._spelling, self._limits, self._options = ensemble.spelling, limits, options
        self._prefixes = Prefixes(ensemble, len(limits), options.beam)
        never = np.setdiff1d(np.arange(len(self._spelling.symbols)), self._spelling.trie.order)
        self._never = torch.from_numpy(never).to(ensemble.device)
        self._written = 0

    @property
    def lengths(self) -> np.ndarray:
        return np.full(len(self._limits), self._written + 1)

    def log_probs(self) -> Tensor:
        log_probs = self._prefixes.log_probs.index_fill_(1, self._never, -math.inf)
        log_probs[:, UNK] -= self._options.unkpen
        ending = log_probs[:, EOS].clone()
        if self._written < self._options.min_len:
            log_probs[:, EOS] = -math.inf
        if len(full := np.flatnonzero(self._limits <= self._written)):
            log_probs[full] = -math.inf
            log_probs[full, EOS] = ending[full]
        return log_probs

    def output(self, row: int) -> bytes:
        return self._prefixes.text(row)

    def advance(self, parents: np.ndarray, symbols: np.ndarray, sentences: np.ndarray) -> None:
        self._limits, self._written = self._limits[parents], self._written + 1
        pieces = np.where(symbols == PAD, UNK, symbols)  # only a dead row picks padding
        self._prefixes.advance(parents, self._spelling.characters[pieces], sentences)
