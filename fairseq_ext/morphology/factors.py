"""Words as the ids of their factors, sparse or dense."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate, chain

import numpy as np

from fairseq_ext.morphology.lexicon import Lexicon
from fairseq_ext.morphology.words import PLAIN, Analysis, TraitChoice, Word, column_of

MODES = ("sparse", "sum", "concat")
MISSING = 0


class Factors:
    """Sparse factors are a lemma and each trait value; dense ones are one value for each column.

    Args:
        pieces_of: the piece ids of a lemma, whose embeddings its own starts from.
    """

    def __init__(
        self,
        mode: str,
        lexicon: Lexicon,
        choice: TraitChoice,
        pieces_of: Callable[[str], list[int]],
    ) -> None:
        self.mode, self._choice, self._pieces_of = mode, choice, pieces_of
        seen = {symbol for analysis, _ in lexicon.trained() for symbol in self.names(analysis)}
        self.symbols = ["<missing>", *sorted(seen)]
        self.columns = sorted(set(map(column_of, seen)))
        self._numbers = {symbol: number for number, symbol in enumerate(self.symbols)}
        self._encoded: dict[Analysis, tuple[list[int], list[int]]] = {}

    def names(self, analysis: Analysis) -> list[str]:
        """A word's factors. A sparse word with no known lemma has none, and stays pieces."""
        lemma = [f"lemma={analysis.lemma}"] if analysis.lemma else []
        if self.mode == "sparse":
            return lemma and [*lemma, *self._choice.of(analysis)]
        by_column = defaultdict(list)
        for trait in [
            *(name for name in lemma if name in self._choice),
            *self._choice.of(analysis),
        ]:
            by_column[column_of(trait)].append(trait)
        return ["|".join(traits) for traits in by_column.values()]

    def batch(self, sentences: Sequence[Sequence[Word]], starts: Sequence[int], width: int) -> dict:
        """Arrays for `layers.factors.FactorEmbedding`; sentence ``b`` starts at ``starts[b]``."""
        first = np.full((len(sentences), width), -1)
        words = [PLAIN] * first.size  # by position
        for row, (sentence, at) in enumerate(zip(sentences, starts, strict=True)):
            for analysis, pieces in sentence:
                if any(self._encode(analysis)[0]):
                    first[row, at : at + len(pieces)] = at
                    words[row * width + at] = analysis
                at += len(pieces)
        factors, lemma_pieces = zip(*map(self._encode, words), strict=True)
        if self.mode != "sparse":
            return {
                "first": first,
                "columns": np.array(factors, np.int64).reshape(*first.shape, -1),
            }
        return {"first": first, **_bags("factors", factors), **_bags("lemma_pieces", lemma_pieces)}

    def _encode(self, analysis: Analysis) -> tuple[list[int], list[int]]:
        if analysis not in self._encoded:
            known = [name for name in self.names(analysis) if name in self._numbers]
            if self.mode == "sparse":
                pieces = self._pieces_of(analysis.lemma) if known else []
                self._encoded[analysis] = [self._numbers[name] for name in known], pieces
            else:
                found = {column_of(name): self._numbers[name] for name in known}
                self._encoded[analysis] = [found.get(c, MISSING) for c in self.columns], []
        return self._encoded[analysis]


def _bags(name: str, bags: Sequence[list[int]]) -> dict[str, np.ndarray]:
    """Lists of any sizes, end to end, as ``embedding_bag`` takes them."""
    offsets = np.array([0, *accumulate(map(len, bags[:-1]))])
    return {name: np.fromiter(chain.from_iterable(bags), np.int64), f"{name}_offsets": offsets}
