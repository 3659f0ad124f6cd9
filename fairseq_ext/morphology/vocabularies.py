"""The linguistic vocabularies: words as a lemma and its traits, or as morphs that carry theirs.

Their symbols extend a folder's pieces, which any other word falls back to. A lemma is spelt like a
piece, and shares that piece's id if there is one. A symbol with traits is ``TEXT ⟨TRAITS⟩``; no
piece has a space, so the two can't be confused.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from fairseq_ext.morphology.inflection import Inflector, Traits, as_inflected
from fairseq_ext.morphology.lexicon import Lexicon
from fairseq_ext.morphology.stems import split_morphs
from fairseq_ext.morphology.words import MARK, Analysis, TraitChoice

# The most symbols that each kind writes for a piece.
STRETCH = {"subword": 1, "lemmatized": 2, "morph": 4}
_SPECIAL = {"<s>", "<pad>", "</s>", "<unk>"}


def _with_traits(text: str, traits: Traits) -> str:
    return text + " ⟨" + "\t".join(traits) + "⟩"


def parse(symbol: str) -> tuple[str, Traits | None]:
    """A symbol's text, and its traits if it is one that has them."""
    text, _, traits = symbol.partition(" ")
    return text, tuple(filter(None, traits[1:-1].split("\t"))) if traits else None


class LinguisticVocabulary:
    def __init__(self, kind: str, lexicon: Lexicon, choice: TraitChoice) -> None:
        self.kind, self._lexicon, self._choice = kind, lexicon, choice
        self._spelt: dict[Analysis, list[str]] = {}
        counts: Counter[str] = Counter()
        for analysis, count in lexicon.trained():
            for symbol in self._spell(analysis):
                counts[symbol] += count
        least = lexicon.min_count if kind == "morph" else 1
        self.symbols = sorted(symbol for symbol, count in counts.items() if count >= least)
        self._known = set(self.symbols)

    @cached_property
    def inflect(self) -> Inflector:
        return Inflector(self._lexicon.trained(), self._choice)

    def spell(self, analysis: Analysis) -> list[str]:
        """A word's symbols, or none if it must fall back to its pieces."""
        symbols = self._spell(analysis)
        return symbols if self._known.issuperset(symbols) else []

    def to_pieces(self, symbols: Iterable[str]) -> list[str]:
        """Any symbols as plain pieces, with lemmas inflected. Stray traits are dropped."""
        pieces: list[str] = []
        lemma = ""
        for text, traits in map(parse, symbols):
            if text:
                pieces.append(text)
            elif lemma and traits is not None:
                pieces[-1] = pieces[-1].removesuffix(lemma) + self.inflect(lemma, traits)
            lemma = text.removeprefix(MARK) if traits is None else ""
        return pieces

    def _spell(self, analysis: Analysis) -> list[str]:
        if analysis not in self._spelt:
            speller = self._as_morphs if self.kind == "morph" else self._as_lemma
            self._spelt[analysis] = speller(analysis) if analysis.lemma else []
        return self._spelt[analysis]

    def _as_lemma(self, analysis: Analysis) -> list[str]:
        lemma, traits = as_inflected(analysis, self._choice)
        symbols = [MARK * analysis.form.startswith(MARK) + lemma, _with_traits("", traits)]
        comes_back = self.to_pieces(symbols) == [analysis.form]
        return symbols if comes_back and symbols[0] not in _SPECIAL else []

    def _as_morphs(self, analysis: Analysis) -> list[str]:
        """A stem carries the part of speech, and an affix all the traits."""
        traits = self._choice.of(analysis)
        lexical = tuple(trait for trait in traits if trait.startswith("upos="))
        morphs = split_morphs(analysis, self._lexicon)
        symbols = [_with_traits(morph, lexical if of_stem else traits) for morph, of_stem in morphs]
        return symbols if len(symbols) <= STRETCH["morph"] else []
