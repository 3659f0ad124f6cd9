"""From characters to lattices and the decoder's input, in compiled code."""

from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.compiled import compiled
from fairseq_ext.folder.binary import EOS, PAD
from fairseq_ext.lattice.spelling import Spelling
from fairseq_ext.lattice.trie import ROOT, Trie, child


class Lattices(TypedDict):
    """A batch of sentences. A dictionary, because fairseq moves those to the GPU."""

    inputs: Tensor  # [N, 3] from `describe`, for each of the batch's N characters
    slots: Tensor  # [N], where each of them stands in the flattened [B, T]
    arcs: Tensor  # [B, T, M]
    lengths: Tensor  # [B]


def build_lattices(spelling: Spelling, text: np.ndarray) -> Lattices:
    """The lattices of padded characters ``[B, T]`` that end with the end marker."""
    lengths = (text != PAD).sum(1)
    arcs, longest = find_arcs(spelling.trie, text, lengths, spelling.longest)
    read = np.full_like(text, EOS)  # as in fairseq, the decoder starts from the end marker
    read[:, 1:] = text[:, :-1]
    inputs = describe(spelling.reversed_trie, read, np.zeros_like(lengths), lengths)
    return Lattices(
        inputs=torch.from_numpy(inputs),
        slots=torch.from_numpy(np.flatnonzero(text != PAD)),
        arcs=torch.from_numpy(np.ascontiguousarray(arcs[:, :, :longest])),
        lengths=torch.from_numpy(lengths),
    )


@compiled()
def find_arcs(
    trie: Trie, text: np.ndarray, lengths: np.ndarray, limit: int
) -> tuple[np.ndarray, int]:
    """Every piece that occurs in the text, and the length of the longest."""
    arcs, longest = np.full((*text.shape, limit), -1, np.int32), 1
    for b in range(len(text)):
        for t in range(lengths[b]):
            node = ROOT
            for k in range(min(limit, lengths[b] - t)):
                node = child(trie, node, text[b, t + k])
                if node < 0:
                    break
                if trie.piece[node] >= 0:
                    arcs[b, t, k] = trie.piece[node]
                    longest = max(longest, k + 1)
    return arcs, longest


@compiled()
def describe(
    reversed_trie: Trie, read: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """The decoder's input ``[N, 3]`` for the positions ``starts[b] <= t < stops[b]`` of ``read``.

    It is the character there, the longest piece that ends with it (or padding), and ``t``. None of
    them depends on how the text is split, so the sum over segmentations stays exact.
    """
    inputs, n = np.full(((stops - starts).sum(), 3), PAD, np.int64), 0
    for b in range(len(read)):
        for t in range(starts[b], stops[b]):
            inputs[n, 0], inputs[n, 2] = read[b, t], t
            node = ROOT
            for back in range(t, -1, -1):
                node = child(reversed_trie, node, read[b, back])
                if node < 0:
                    break
                if reversed_trie.piece[node] >= 0:
                    inputs[n, 1] = reversed_trie.piece[node]
            n += 1
    return inputs
