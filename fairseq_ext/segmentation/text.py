"""From raw lines to a vocabulary's characters, and from its pieces back to text."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fairseq_ext.folder.binary import EOS, UNK
from fairseq_ext.lattice.spelling import END_OF_WORD, LEADING, TRAILING, Spelling
from fairseq_ext.segmentation.joined import Joined

_PATCH_COST = 1e4  # in pieces: anything is better than giving up on a character


class Spelt(NamedTuple):
    """A line as a model reads it. It keeps the text, so unknown characters are not lost."""

    characters: np.ndarray  # the end marker included
    text: str  # with the vocabulary's word marker
    offsets: np.ndarray  # where each character starts in `text`
    fewest_pieces: int

    def split(self, lengths: np.ndarray) -> list[str]:
        """The text, cut into pieces of these lengths; the last is the end marker's."""
        cuts = self.offsets[lengths.cumsum() - lengths].tolist()
        return [self.text[start:stop] for start, stop in pairwise(cuts)]


def spell_lines(spelling: Spelling, lines: Sequence[str]) -> list[Spelt]:
    """Spell normalised lines so that each has a path.

    Where no piece fits, as few characters as possible become ``<unk>``, each on its own. In a
    ``@@`` vocabulary an ``<unk>`` that ends a word stands for the end of the word too.
    """
    texts = [_marked(line, spelling.marker) for line in lines]
    number = spelling.alphabet.get
    joined = Joined(spelling, [np.array([*(number(c, UNK) for c in t), EOS]) for t in texts])
    characters, missing = joined.characters, joined.arcs < 0
    ends_word = characters == number(END_OF_WORD, -1)
    patches = np.zeros_like(missing)
    patches[:, 0] = missing[:, 0] & ~ends_word
    patches[:-1, 1] = missing[:-1, 1] & ends_word[1:]
    path = joined.best(np.where(patches, -_PATCH_COST, np.where(missing, -np.inf, -1.0)))
    characters[(path & patches).any(1)] = UNK
    kept = ~np.roll((path & patches)[:, 1], 1)
    columns: list[Any] = [characters, kept, path.any(1)]
    rows = zip(texts, *map(joined.by_sentence, columns), strict=True)
    return [Spelt(c[keep], text, np.flatnonzero(keep), int(s.sum())) for text, c, keep, s in rows]


def _marked(line: str, marker: str) -> str:
    words = line.replace(LEADING, " ").split()  # as in SentencePiece, a literal ▁ is a space
    return "".join(LEADING + word if marker == LEADING else word + END_OF_WORD for word in words)


def write_pieces(pieces: list[str], marker: str) -> str:
    """Pieces from `Spelt.split`, of either kind of vocabulary, as a line with ``marker``."""
    spaced = "\0".join(pieces)
    if marker == LEADING:
        if END_OF_WORD in spaced:
            spaced = "\0".join(
                LEADING + word.strip("\0") for word in spaced.split(END_OF_WORD)[:-1]
            )
        return spaced.replace("\0", " ")
    words = [word.strip("\0") for word in spaced.replace(LEADING, END_OF_WORD).split(END_OF_WORD)]
    # A word that ends in "@@" would read as if it went on, so its last "@" is set apart.
    words = [word[:-1] + "\0@" if word.endswith(TRAILING) else word for word in words if word]
    return " ".join(words).replace("\0", TRAILING + " ")


def join_pieces(line: str, marker: str) -> str:
    """The text of a line of pieces."""
    if marker == LEADING:
        return line.replace(" ", "").replace(LEADING, " ").strip()
    return (line + " ").replace(TRAILING + " ", "").strip()
