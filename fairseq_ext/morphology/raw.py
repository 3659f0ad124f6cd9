"""Finds the words in text that comes with no annotation."""

from collections.abc import Sequence
from functools import cached_property

from fairseq_ext.corpus.annotators import Annotator, load_annotator
from fairseq_ext.corpus.sentence import Token
from fairseq_ext.errors import InputError
from fairseq_ext.morphology.lexicon import Lexicon, Spans
from fairseq_ext.morphology.words import MARK, PLAIN, name_of
from fairseq_ext.segmentation.text import join_pieces

LEXICON, NONE = "lexicon", "none"
_ENOUGH_TO_TELL = 3  # words


class RawReader:
    """``annotator`` is a pipeline, or `LEXICON` to look words up, or `NONE` for plain pieces."""

    def __init__(self, annotator: str, lexicon: Lexicon, least_share: float = 0.0) -> None:
        self._least_share = least_share
        self.annotator, self._lexicon, self._has_passed = annotator, lexicon, False

    def __call__(self, sentences: Sequence[Sequence[str]]) -> list[Spans]:
        """The words of each sentence of pieces."""
        if self.annotator == NONE:
            return [[(PLAIN, 1)] * len(pieces) for pieces in sentences]
        if self.annotator == LEXICON:
            return [self._lexicon.look_up(pieces, self._least_share) for pieces in sentences]
        annotated = self._pipeline.sentences(join_pieces(" ".join(s), MARK) for s in sentences)
        if not self._has_passed:
            self._check([token for sentence in annotated for token in sentence.tokens])
        return list(map(self._lexicon.analyse, (s.tokens for s in annotated), sentences))

    def _check(self, tokens: list[Token]) -> None:
        """Once there are a few words: a pipeline must name traits as the training data did."""
        trained = set(map(name_of, self._lexicon.trained_traits))
        given = {name_of(trait) for token in tokens for trait in token.traits}
        if len(tokens) >= _ENOUGH_TO_TELL and trained and not trained & given:
            raise InputError(
                f"--annotator {self.annotator} gives none of the training data's traits"
                f" ({', '.join(sorted(trained))}); use the pipeline that labelled that"
            )
        self._has_passed = len(tokens) >= _ENOUGH_TO_TELL

    @cached_property
    def _pipeline(self) -> Annotator:
        return load_annotator(self.annotator)
