"""Which of a batch's pieces make which word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.folder.binary import EOS, PAD
from fairseq_ext.lattice.spelling import LEADING, TRAILING, marker_of


class Marks:
    """A vocabulary's ``▁`` or ``@@`` marks. The end marker is a word of its own."""

    def __init__(self, symbols: Sequence[str]) -> None:
        leading = marker_of(symbols) == LEADING
        self.opens = np.array([leading and symbol.startswith(LEADING) for symbol in symbols])
        self.closes = np.array([not (leading or symbol.endswith(TRAILING)) for symbol in symbols])
        self.opens[EOS] = self.closes[[EOS, PAD]] = True

    def starts(self, tokens: np.ndarray) -> np.ndarray:
        """Whether a word starts at each of the padded ``tokens [B, S]``."""
        follows_a_word = np.ones(tokens.shape, bool)
        follows_a_word[:, 1:] = self.closes[tokens[:, :-1]]
        return (self.opens[tokens] | follows_a_word) & (tokens != PAD)


class Words(NamedTuple):
    """A batch's ``W`` words and ``N`` pieces.

    As in a ``PackedSequence``, words are ranked from the longest down, and pieces come in rounds:
    every word's first piece, then the second of those that have one, and so on.
    """

    pieces: Tensor  # [N], where each piece stands in the flattened [B, S]
    ranks: Tensor  # [N], the rank of each piece's word
    sizes: Tensor  # [W], the pieces in each word
    slots: Tensor  # [W], where each word stands in the flattened `visible`
    visible: Tensor  # [B, most words in a sentence], False for padding
    rounds: list[int]  # how many pieces each round has


def group(starts: np.ndarray, real: np.ndarray, device: torch.device) -> Words:
    """The words that begin at ``starts [B, S]``, among the positions that are ``real``."""
    first, counts = np.flatnonzero(starts), starts.sum(1)
    sizes = np.diff(np.flatnonzero(starts[real]), append=real.sum())
    ranked = np.argsort(-sizes, kind="stable")
    rounds = len(sizes) - np.bincount(sizes).cumsum()[:-1]
    offsets = np.arange(len(rounds)).repeat(rounds)
    ranks = np.arange(len(offsets)) - (rounds.cumsum() - rounds)[offsets]
    visible = np.arange(counts.max()) < counts[:, None]
    slots = np.flatnonzero(visible)[ranked]
    arrays = first[ranked][ranks] + offsets, ranks, sizes[ranked], slots, visible
    tensors = (torch.from_numpy(array).to(device, non_blocking=True) for array in arrays)
    return Words._make([*tensors, rounds.tolist()])
