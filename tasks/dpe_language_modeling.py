"""``--task dpe_language_modeling``: DPE on text in one language, a sentence at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from fairseq import utils
from fairseq.data import ConcatDataset, Dictionary, LanguagePairDataset
from fairseq.dataclass import FairseqDataclass
from fairseq.tasks import register_task
from omegaconf import II

from fairseq_ext.dpe.dataset import LatticeDataset
from fairseq_ext.dpe.generator import DpeScorer
from fairseq_ext.errors import InputError
from fairseq_ext.lattice.spelling import Spelling
from fairseq_ext.plugin.stored import dictionary_path, find_parts, open_side
from fairseq_ext.plugin.task import CheckedTask, option
from fairseq_ext.plugin.vocabularies import VocabularyRecord
from fairseq_ext.search.options import SearchOptions


@dataclass
class DpeLanguageModelingConfig(FairseqDataclass):
    data: Optional[str] = option(None, "a data folder, or several with colons, one an epoch")
    lang: Optional[str] = option(None, "the side to model, if the folder has two")
    max_target_positions: int = option(1024, "the most pieces in a sentence")
    train_subset: str = II("dataset.train_subset")


@register_task("dpe_language_modeling", dataclass=DpeLanguageModelingConfig)
class DpeLanguageModelingTask(CheckedTask):
    """Batches are those of translation, with the text on both sides; the model reads one."""

    def __init__(self, cfg: DpeLanguageModelingConfig, dictionary: Dictionary) -> None:
        super().__init__(cfg)
        self.dictionary, self.spelling = dictionary, Spelling(dictionary.symbols)
        self.vocabularies = VocabularyRecord(
            {"target": self.spelling.symbols}, {"target": cfg.lang}
        )

    @classmethod
    def setup_task(cls, cfg: Any, **kwargs: Any) -> "DpeLanguageModelingTask":
        folder = Path(utils.split_paths(cfg.data)[0])
        if cfg.lang is None:
            languages = sorted(path.name[5:-4] for path in folder.glob("dict.*.txt"))
            if len(languages) > 1:
                raise InputError(f"{folder} holds {' and '.join(languages)}; pick one with --lang")
            cfg.lang = languages[0] if languages else None
        return cls(cfg, cls.load_dictionary(str(dictionary_path(folder, cfg.lang))))

    @classmethod
    def from_record(cls, cfg: Any, record: VocabularyRecord) -> "DpeLanguageModelingTask":
        cfg.lang = record.languages["target"]
        return cls(cfg, record.dictionary("target"))

    def load_dataset(
        self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any
    ) -> None:
        folder = self.folder_of(split, epoch)
        parts = find_parts(folder, split, self.cfg.lang, combine)
        text = ConcatDataset([open_side(folder, side)[0] for side in parts])
        self.datasets[split] = self.build_dataset_for_inference(text, text.sizes)

    def build_dataset_for_inference(self, text: Any, sizes: Any, **extras: Any) -> LatticeDataset:
        side = (text, sizes, self.dictionary)
        return LatticeDataset(LanguagePairDataset(*side, *side, input_feeding=False), self.spelling)

    def build_generator(self, models: list, args: Any, **extras: Any) -> DpeScorer:
        if not getattr(args, "score_reference", False):
            raise InputError("a dpe_lm model scores and segments text; add --score-reference")
        return DpeScorer(self.spelling, SearchOptions.from_args(args, extras))

    def inference_step(self, generator: DpeScorer, models: list, sample: dict, **_: Any) -> list:
        return generator.generate(models, sample | {"target": sample["net_input"]["src_tokens"]})

    def max_positions(self) -> tuple[int, int]:
        return self.cfg.max_target_positions, self.cfg.max_target_positions

    @property
    def source_dictionary(self) -> Dictionary:
        return self.dictionary

    @property
    def target_dictionary(self) -> Dictionary:
        return self.dictionary
