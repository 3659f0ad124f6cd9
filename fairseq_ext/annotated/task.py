"""The base of the tasks that read annotated words.

Stored text comes with its words. Any other source reaches `inference_step` as plain pieces, since
that is all that fairseq-interactive passes on, and is annotated there. So the stock commands and
the hub interface share one route.
"""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import sentencepiece as spm
from fairseq import utils
from fairseq.tasks.translation import TranslationConfig

from fairseq_ext.annotated.batches import Encoded, SourceEncoder, WithWords
from fairseq_ext.annotated.dictionary import AnnotatedDictionary
from fairseq_ext.annotated.stored import StoredWords
from fairseq_ext.errors import InputError, refuse_options
from fairseq_ext.folder.annotation import load_lexicon
from fairseq_ext.folder.binary import PAD, UNK
from fairseq_ext.morphology.lexicon import Lexicon, with_pieces
from fairseq_ext.morphology.raw import LEXICON, RawReader
from fairseq_ext.morphology.words import PLAIN, TraitChoice, Word
from fairseq_ext.plugin.task import BaseTranslationTask, option
from fairseq_ext.segmentation.subwords import find_subword_model

logger = logging.getLogger(__name__)


@dataclass
class AnnotatedConfig(TranslationConfig):
    traits: Optional[str] = option(
        None, "columns and features to use, such as upos,Case (default: all but xpos and deprel)"
    )
    annotator: Optional[str] = option(
        None,
        "for raw text: a spaCy pipeline, stanza:LANG, lexicon (the default) to look words up, or"
        " none for plain pieces. If given, generate uses it in place of the stored annotation",
    )


class AnnotatedTask(BaseTranslationTask):
    DICTIONARY = AnnotatedDictionary
    REMEMBERED: tuple[str, ...] = ("traits",)  # options that a checkpoint brings along
    source_encoder: SourceEncoder

    def __init__(
        self, cfg: Any, src_dict: AnnotatedDictionary, tgt_dict: AnnotatedDictionary
    ) -> None:
        refused = ("left_pad_target", "load_alignments", "num_batch_buckets", "truncate_source")
        refuse_options(cfg, refused, "this task")
        super().__init__(cfg, src_dict, tgt_dict)
        self.folder = Path(utils.split_paths(cfg.data)[0])
        self._lexicons: dict[tuple[Path, str], Lexicon] = {}
        self._raw_reader: RawReader | None = None
        if not (model := find_subword_model(self.folder, cfg.source_lang, None)):
            raise InputError(f"{self.folder} has no annotation; make one with fairseq-ext prepare")
        src_dict.subwords = spm.SentencePieceProcessor(str(model))
        self._has_checkpoint = False
        self.configure()

    def configure(self) -> None:
        """Build what depends on the `REMEMBERED` options."""
        raise NotImplementedError

    def reads_words(self, side: str) -> bool:
        raise NotImplementedError

    def check_raw_input(self, annotator: str) -> None:
        """Refuse a way of reading raw text that the model has not been trained for."""

    def lexicon(self, side: str, folder: Path | None = None) -> Lexicon:
        key = folder or self.folder, self.vocabularies.languages[side]
        if key not in self._lexicons:
            self._lexicons[key] = load_lexicon(*key)
        return self._lexicons[key]

    def trait_choice(self) -> TraitChoice:
        choice, sides = TraitChoice(self.cfg.traits), list(filter(self.reads_words, self.SIDES))
        if sides:
            choice.require_among(
                {t for s in sides for a, _ in self.lexicon(s).trained() for t in a.traits}
            )
        return choice

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"options": self._remembered()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if (options := state_dict.get("options", self._remembered())) != self._remembered():
            if self._has_checkpoint:
                raise InputError(
                    f"the ensemble's models differ: {options} and {self._remembered()}"
                )
            for name, value in options.items():
                setattr(self.cfg, name, value)
            self.configure()
        self._has_checkpoint = True
        super().load_state_dict(state_dict)

    def _remembered(self) -> dict[str, Any]:
        values = {name: getattr(self.cfg, name) for name in self.REMEMBERED}
        return {n: v if isinstance(v, float | None) else str(v) for n, v in values.items()}

    def load_dataset(
        self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any
    ) -> None:
        super().load_dataset(split, epoch, combine, **kwargs)
        pairs, folders = self.datasets[split], utils.split_paths(self.cfg.data)
        folder = Path(folders[(epoch - 1) % len(folders) if split == self.cfg.train_subset else 0])

        def stored(side: str, pieces: Any) -> StoredWords:
            language, lexicon = self.vocabularies.languages[side], self.lexicon(side, folder)
            words = StoredWords.open(folder, split, language, pieces, lexicon, combine)
            if split == self.cfg.train_subset and not words.is_annotated:
                raise InputError(f"the {language} training data in {folder} has no annotation")
            return words

        if self.reads_words("target") and pairs.tgt is not None:
            pairs.tgt = Encoded(stored("target", pairs.tgt), self.tgt_dict)
        if self.reads_words("source"):
            words: Any = stored("source", pairs.src)
            if "task_cfg" in kwargs and (self.cfg.annotator or not words.is_annotated):
                words = self.words_of([pairs.src[i].tolist()[:-1] for i in range(len(pairs))])
            self.datasets[split] = WithWords(pairs, words, self.source_encoder)

    def words_of(self, sentences: list[list[int]]) -> list[list[Word]]:
        """The words of raw sentences, given as the ids of their pieces with no end marker."""
        symbols, known = self.src_dict.symbols, self.src_dict.pieces
        ids = [[piece if piece < known else UNK for piece in sentence] for sentence in sentences]
        if not self.reads_words("source"):
            return [[Word(PLAIN, sentence)] for sentence in ids]
        if self._raw_reader is None:
            annotator = self.cfg.annotator or LEXICON
            self.check_raw_input(annotator)
            if not self.cfg.annotator:
                logger.warning("no --annotator: words are looked up in the training data's lexicon")
            self._raw_reader = RawReader(annotator, self.lexicon("source"), self.trait_choice())
        pieces = [
            [symbols[p] if p != UNK else "\ufffd" for p in sentence] for sentence in sentences
        ]
        return list(map(with_pieces, self._raw_reader(pieces), ids))

    def inference_step(self, generator: Any, models: list, sample: dict, **options: Any) -> list:
        if "annotated" not in sample:
            tokens = sample["net_input"]["src_tokens"]
            words = self.words_of([[p for p in row if p != PAD][:-1] for row in tokens.tolist()])
            inputs = utils.apply_to_sample(
                lambda x: x.to(tokens.device), self.source_encoder(words)
            )
            sample = sample | {"net_input": sample["net_input"] | inputs}
        return super().inference_step(generator, models, sample, **options)
