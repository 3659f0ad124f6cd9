"""What one segmentation of a text measures: its compression, and how it spreads information."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fairseq_ext.corpus.text import read_lines
from fairseq_ext.errors import InputError

LEADING, TRAILING, CONTINUING = MARKERS = "▁", "@@", "##"  # SentencePiece, subword-nmt, WordPiece
SPECIALS = 4  # <s>, <pad>, </s> and <unk> count towards every size, as in `prepare`
RENYI_ORDER = 2.5


@dataclass(frozen=True)
class Rates:
    """With t(n) tokens at size n, and c the size that holds only characters."""

    size: int  # n
    tokens: int  # t(n)
    absolute_rate: float  # t(n) / t(c)
    relative_rate: float  # (t(n) / n) / (t(c) / c)
    pieces_used: int
    pieces_per_word: float
    renyi_efficiency: float
    bits_mean: float  # of -log2 of a token's relative frequency
    bits_variance: float


def measure(counts: Mapping[str, int], marker: str, *, size: int, words: int) -> Rates:
    """The rates of a text in which each piece occurs as often as ``counts`` says."""
    letters, tokens = characters(counts, marker), sum(counts.values())
    absolute = tokens / letters.total()
    shares = np.array(list(counts.values())) / tokens
    bits = np.log2(1 / shares)
    renyi = np.log2((shares**RENYI_ORDER).sum()) / (1 - RENYI_ORDER)
    return Rates(
        size=size,
        tokens=tokens,
        absolute_rate=absolute,
        relative_rate=absolute * smallest_size(letters, marker) / size,
        pieces_used=len(counts),
        pieces_per_word=tokens / words,
        renyi_efficiency=float(renyi / np.log2(len(counts))) if len(counts) > 1 else 1.0,
        bits_mean=float(shares @ bits),
        bits_variance=float(shares @ (bits - shares @ bits) ** 2),
    )


def characters(counts: Mapping[str, int], marker: str) -> Counter[str]:
    """The counts of the same text at the smallest size. ``▁`` is a character; the others mark."""
    letters = Counter[str]()
    for piece, count in counts.items():
        spelt = list(piece)
        if marker != LEADING:
            bare = piece.removesuffix(marker) if marker == TRAILING else piece.removeprefix(marker)
            spelt = [marker + letter for letter in bare or piece]
            if not _is_marked(piece, marker):  # it holds the word's one unmarked character
                edge = -1 if marker == TRAILING else 0
                spelt[edge] = piece[edge]
        for letter in spelt:
            letters[letter] += count
    return letters


def smallest_size(letters: Collection[str], marker: str) -> int:
    """For the result of `characters`. A WordPiece vocabulary also has each character unmarked."""
    unmarked = [letter[-1] for letter in letters if marker == CONTINUING]
    return len({*letters, *unmarked}) + SPECIALS


def measure_segmented(path: Path, marker: str | None = None) -> Rates:
    """The rates of a file of pieces, whose size is that of the dictionary it would get.

    Without ``marker``, it is the one of `MARKERS` that most tokens carry.
    """
    counts = Counter(piece for line in read_lines(path) for piece in line.split())
    if not counts:
        raise InputError(f"{path}: no sentences")
    marked = {m: sum(n for piece, n in counts.items() if _is_marked(piece, m)) for m in MARKERS}
    marker = marker or max((TRAILING, LEADING, CONTINUING), key=marked.__getitem__)
    words = marked[marker] if marker == LEADING else counts.total() - marked[marker]
    if not words:
        raise InputError(f"{path}: read with the marker {marker}, it has no word")
    return measure(counts, marker, size=len(counts) + SPECIALS, words=words)


def _is_marked(piece: str, marker: str) -> bool:
    if marker == LEADING:
        return piece.startswith(marker)
    return piece != marker and (piece.endswith if marker == TRAILING else piece.startswith)(marker)
