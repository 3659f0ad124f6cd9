"""``--task factored_translation``: a source of lemmas and traits, sparse or dense."""

from dataclasses import dataclass
from typing import Any

from fairseq.dataclass import ChoiceEnum
from fairseq.tasks import register_task

from fairseq_ext.annotated.batches import SourceEncoder
from fairseq_ext.annotated.task import AnnotatedConfig, AnnotatedTask
from fairseq_ext.errors import InputError
from fairseq_ext.morphology.factors import MODES, Factors
from fairseq_ext.morphology.raw import LEXICON, NONE, RawReader
from fairseq_ext.plugin.task import option

FACTOR_MODES: Any = ChoiceEnum(list(MODES))
# For a model that can read any word as pieces, those are better than a likely wrong analysis.
_SURE_ENOUGH = 0.6


@dataclass
class FactoredTranslationConfig(AnnotatedConfig):
    factor_mode: FACTOR_MODES = option("sparse", "sparse, or the dense baselines: sum or concat")
    linguistic_dropout: float = option(0.5, "the probability that a training word is plain pieces")


@register_task("factored_translation", dataclass=FactoredTranslationConfig)
class FactoredTranslationTask(AnnotatedTask):
    REMEMBERED = ("traits", "factor_mode", "linguistic_dropout")

    def reads_words(self, side: str) -> bool:
        return side == "source"

    def configure(self) -> None:
        if not 0 <= self.cfg.linguistic_dropout <= 1:
            raise InputError(
                f"--linguistic-dropout is from 0 to 1, not {self.cfg.linguistic_dropout}"
            )
        mode, lexicon = str(self.cfg.factor_mode), self.lexicon("source")
        self.factors = Factors(mode, lexicon, self.trait_choice(), self.src_dict.subwords.encode)
        if len(self.factors.symbols) == 1:
            raise InputError(
                f"{self.folder} gives no factors, as no lemma is known: prepare it with lemmas or a"
                " lower --lemma-min-count, or use --factor-mode sum, which needs only traits"
            )
        self.vocabularies.symbols["factor"] = self.factors.symbols
        self.source_encoder = SourceEncoder(self.src_dict, self.cfg.left_pad_source, self.factors)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict and "task" not in state_dict:  # one of our models, under a stock task
            raise InputError("the checkpoint was trained with no factors; use --task translation")
        super().load_state_dict(state_dict)
        dropout = state_dict.get("options", {}).get("linguistic_dropout", 0.0)
        self.cfg.linguistic_dropout = min(self.cfg.linguistic_dropout, dropout)  # of an ensemble

    def raw_reader(self, annotator: str) -> RawReader:
        # Sparse models always learn from the pieces of rare words. Dense ones give those traits.
        untrained = (NONE,) if self.factors.mode == "sparse" else (NONE, LEXICON)
        if annotator in untrained and not self.cfg.linguistic_dropout:
            raise InputError(
                "this model was trained with no --linguistic-dropout, so it can't read words that"
                " lack their annotation; name a spaCy or Stanza pipeline with --annotator"
            )
        least_share = _SURE_ENOUGH if self.cfg.linguistic_dropout else 0.0
        return RawReader(annotator, self.lexicon("source"), least_share)
