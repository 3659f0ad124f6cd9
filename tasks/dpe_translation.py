"""``--task dpe_translation``: training DPE, and translating with it."""

from dataclasses import dataclass, field
from typing import Any

from fairseq.data import Dictionary
from fairseq.dataclass import ChoiceEnum
from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationConfig

from fairseq_ext.dpe.dataset import LatticeDataset
from fairseq_ext.dpe.generator import DpeGenerator, DpeScorer
from fairseq_ext.errors import refuse_options
from fairseq_ext.lattice.spelling import Spelling
from fairseq_ext.plugin.task import BaseTranslationTask
from fairseq_ext.search.options import SearchOptions

SEARCHES: Any = ChoiceEnum(["pieces", "exact"])


@dataclass
class DpeTranslationConfig(TranslationConfig):
    dpe_search: SEARCHES = field(
        default="pieces",
        metadata={
            "help": "pieces moves a piece at a time, then scores each hypothesis over all its"
            " segmentations; exact moves a character at a time, and sums over them at every step"
        },
    )


@register_task("dpe_translation", dataclass=DpeTranslationConfig)
class DpeTranslationTask(BaseTranslationTask):
    def __init__(self, cfg: DpeTranslationConfig, src_dict: Dictionary, tgt_dict: Dictionary):
        refuse_options(cfg, ("load_alignments",), "dpe_translation")
        super().__init__(cfg, src_dict, tgt_dict)
        self.spelling = Spelling(tgt_dict.symbols)

    def load_dataset(
        self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any
    ) -> None:
        super().load_dataset(split, epoch, combine, **kwargs)
        self.datasets[split] = LatticeDataset(self.datasets[split], self.spelling)

    def build_generator(self, models: list, args: Any, **extras: Any) -> DpeScorer:
        options = SearchOptions.from_args(args, extras)
        if getattr(args, "score_reference", False):
            return DpeScorer(self.spelling, options)
        return DpeGenerator(self.spelling, options, exact=str(self.cfg.dpe_search) == "exact")
