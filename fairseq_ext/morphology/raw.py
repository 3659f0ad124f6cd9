"""Finds the words in text that comes with no annotation."""

from collections.abc import Sequence
from functools import cached_property

from fairseq_ext.corpus.annotators import Annotator, load_annotator
from fairseq_ext.errors import InputError
from fairseq_ext.morphology.lexicon import Lexicon, Spans
from fairseq_ext.morphology.words import MARK, PLAIN, TraitChoice
from fairseq_ext.segmentation.text import join_pieces

LEXICON, NONE = "lexicon", "none"


class RawReader:
    """``annotator`` is a pipeline, or `LEXICON` to look words up, or `NONE` for plain pieces."""

    def __init__(self, annotator: str, lexicon: Lexicon, choice: TraitChoice) -> None:
        self.annotator, self._lexicon, self._choice = annotator, lexicon, choice

    def __call__(self, sentences: Sequence[Sequence[str]]) -> list[Spans]:
        """The words of each sentence of pieces."""
        if self.annotator == NONE:
            return [[(PLAIN, 1)] * len(pieces) for pieces in sentences]
        if self.annotator == LEXICON:
            return list(map(self._lexicon.look_up, sentences))
        annotated = self._pipeline.sentences(join_pieces(" ".join(s), MARK) for s in sentences)
        spans = list(map(self._lexicon.analyse, (s.tokens for s in annotated), sentences))
        traits = [
            t for sentence in spans for analysis, _ in sentence for t in self._choice.of(analysis)
        ]
        known = sum(trait in self._trained for trait in traits)
        words = sum(len(sentence.tokens) for sentence in annotated)
        if self._trained and words >= 3 and 2 * known <= len(traits):
            raise InputError(
                f"--annotator {self.annotator} gave {len(traits)} traits for {words} words, and the"
                f" model knows {known} of them; use the pipeline that labelled its training data"
            )
        return spans

    @cached_property
    def _pipeline(self) -> Annotator:
        return load_annotator(self.annotator)

    @cached_property
    def _trained(self) -> set[str]:
        return {
            trait for analysis, _ in self._lexicon.trained() for trait in self._choice.of(analysis)
        }
