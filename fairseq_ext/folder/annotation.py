"""A folder's annotation: each language's lexicon, and the coverage of its words."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from fairseq_ext.corpus.sentence import Sentence
from fairseq_ext.errors import InputError, extra
from fairseq_ext.folder.manifest import Manifest
from fairseq_ext.morphology import stems
from fairseq_ext.morphology.lexicon import Lexicon, known_lemmas


def load_lexicon(folder: Path, language: str) -> Lexicon:
    manifest = Manifest.load(folder)
    if manifest is None or language not in manifest.lexicons:
        raise InputError(
            f"{folder} has no annotation for {language}. Make train.{language}.conllu with"
            " fairseq-ext annotate, or bring factor files, and run fairseq-ext prepare on that"
        )
    return Lexicon.load(folder / manifest.lexicons[language])


@dataclass(frozen=True)
class LexiconPlan:
    min_count: int
    most_lemmas: int
    morph_lists: dict[str, Path]  # by language
    morfessor: bool

    def begin(self, language: str, lemma_counts: Counter[str]) -> Lexicon:
        lemmas = known_lemmas(lemma_counts, self.min_count, self.most_lemmas)
        lexicon = Lexicon(lemmas, self.min_count)
        if self.morfessor:
            extra("morfessor")
        if language in self.morph_lists:
            stems.list_morphs(lexicon, self.morph_lists[language])
        return lexicon

    def finish(self, lexicon: Lexicon) -> None:
        if self.morfessor:
            stems.learn_stem_morphs(lexicon)


class WordEncoder:
    """Gives one side's words their stored numbers, and counts them."""

    def __init__(self, lexicon: Lexicon, *, training: bool) -> None:
        self._lexicon, self._training = lexicon, training
        self.figures = {"words": 0, "known": 0, "unannotated": 0}

    def encode(self, sentence: Sentence, pieces: list[str]) -> list[int]:
        spans = self._lexicon.analyse(sentence.tokens, pieces)
        self.figures["words"] += len(sentence.tokens)
        self.figures["known"] += sum([bool(analysis.lemma) for analysis, _ in spans])
        self.figures["unannotated"] += bool(sentence.text and not sentence.tokens)
        return self._lexicon.store(spans, training=self._training)
