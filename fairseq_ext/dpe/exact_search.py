"""``--dpe-search exact``, which moves a character at a time, summing over segmentations as it goes.

The probability that a sentence starts with ``y[:t]`` is the sum, over the positions ``j`` where
its last piece may start, of ``exp(alpha[j])`` times the probability there of all the pieces that
start with ``y[j:t]``. With pieces in order of spelling those are one range, below one node of the
trie. The ratio of two such sums is the next character's probability, so a finished hypothesis has
its true marginal, and no two hypotheses are the same text.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.compiled import compiled
from fairseq_ext.dpe.ensemble import Ensemble
from fairseq_ext.dpe.prefixes import Prefixes, Text
from fairseq_ext.folder.binary import EOS, UNK
from fairseq_ext.lattice.trie import ROOT, Trie, child
from fairseq_ext.search.options import SearchOptions

_UNREACHED = 1 << 30


class Starts(NamedTuple):
    """Each row's open pieces, as arrays ``[rows, M]``: the one from position ``j`` at ``j % M``."""

    node: np.ndarray  # of y[j:t] in the trie, or -1 if no piece starts like that
    weight: np.ndarray  # exp(alpha[j]) over the probability of y[:t]
    origin: np.ndarray  # the row that this hypothesis had at step j
    used: np.ndarray  # the fewest pieces that spell y[:j]


class CharacterMoves:
    """`search.loop.Moves` whose symbols are characters. Lengths are in the fewest pieces."""

    stride = 1

    def __init__(
        self, ensemble: Ensemble, prefixes: Prefixes, limits: np.ndarray, options: SearchOptions
    ) -> None:
        spelling = self._spelling = ensemble.spelling
        self._limits, self._options, self._slot = limits, options, 0
        self._prefixes = prefixes
        self._order = torch.from_numpy(spelling.trie.order).to(ensemble.device)
        shape = (len(limits), spelling.longest)
        self._starts = Starts(np.full(shape, -1), np.ones(shape), *np.zeros((2, *shape), int))
        self._starts.node[:, 0] = ROOT
        # The last M steps' probabilities, in order of spelling. Rows point into it; it never moves.
        ring = (spelling.longest, len(limits) * options.beam, len(self._order))
        self._probs = np.empty(ring, np.float32)

    @property
    def lengths(self) -> np.ndarray:
        return 1 + np.where(self._starts.node >= 0, self._fewest, _UNREACHED).min(1)

    @property
    def _fewest(self) -> np.ndarray:
        return self._starts.used + (self._starts.node != ROOT)

    def log_probs(self) -> Tensor:
        rows, starts, slot = len(self._limits), self._starts, self._slot
        ordered = self._prefixes.log_probs.index_select(1, self._order)
        self._probs[slot, :rows] = ordered.clamp_(min=-80).exp_().numpy(force=True)
        starts.origin[:, slot] = np.arange(rows)
        self._masses, allowed = _next_characters(
            self._spelling.trie, self._probs, starts, self._limits, self._spelling.alphabet_size
        )
        allowed[:, EOS] &= starts.used[:, slot] >= np.minimum(self._options.min_len, self._limits)
        log_probs = torch.from_numpy(self._masses * allowed).log()
        log_probs[:, UNK] -= self._options.unkpen
        return log_probs

    def output(self, row: int, symbols: np.ndarray) -> Text:
        return self._prefixes.output(row, symbols)

    def advance(self, rows: Tensor, characters: Tensor, sentences: np.ndarray) -> None:
        parents, symbols = rows.numpy(), characters.numpy()
        masses = self._masses[parents, symbols]
        self._limits, self._slot = self._limits[parents], (self._slot + 1) % self._spelling.longest
        self._starts = Starts(*(array[parents] for array in self._starts))
        _read(self._spelling.trie, self._probs, self._starts, symbols, masses, self._slot)
        self._prefixes.advance(parents, np.where(masses > 0, symbols, UNK)[:, None], sentences)


@compiled(fastmath={"reassoc"})
def _next_characters(
    trie: Trie, probs: np.ndarray, starts: Starts, limits: np.ndarray, alphabet_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's next-character probabilities, and which of them fit in its limit of pieces."""
    masses = np.zeros((len(limits), alphabet_size))
    allowed = np.zeros(masses.shape, np.bool_)
    for row, slot in zip(*np.nonzero(starts.node >= 0)):  # noqa: B905 (numba has no strict zip)
        node, pieces = starts.node[row, slot], probs[slot, starts.origin[row, slot]]
        for branch in range(trie.children[node], trie.children[node + 1]):
            character, mass = trie.character[branch], 0.0
            for probability in pieces[trie.below[branch, 0] : trie.below[branch, 1]]:
                mass += probability
            masses[row, character] += starts.weight[row, slot] * mass
            allowed[row, character] |= starts.used[row, slot] + (character != EOS) <= limits[row]
    return masses, allowed


@compiled()
def _read(
    trie: Trie,
    probs: np.ndarray,
    starts: Starts,
    characters: np.ndarray,
    masses: np.ndarray,
    new_slot: int,
) -> None:
    """Moves each row's open pieces on by a character, and opens one if any of them ends there."""
    for row, character in enumerate(characters):
        alpha, fewest = 0.0, _UNREACHED
        for slot, node in enumerate(starts.node[row]):
            node = child(trie, node, character) if node >= 0 and masses[row] > 0 else -1
            starts.node[row, slot] = node
            if node >= 0:
                starts.weight[row, slot] /= masses[row]
                if trie.piece[node] >= 0:  # a piece sorts before those that it begins
                    whole = probs[slot, starts.origin[row, slot], trie.below[node, 0]]
                    alpha += starts.weight[row, slot] * whole
                    fewest = min(fewest, starts.used[row, slot] + 1)
        starts.node[row, new_slot] = ROOT if alpha > 0 else -1
        starts.weight[row, new_slot], starts.used[row, new_slot] = alpha, fewest
