"""The base of every task."""

from collections.abc import Callable
from dataclasses import field
from functools import wraps
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils, utils
from fairseq.criterions import FairseqCriterion
from fairseq.data import Dictionary
from fairseq.data.data_utils import infer_language_pair
from fairseq.models import BaseFairseqModel
from fairseq.tasks import FairseqTask
from fairseq.tasks.translation import TranslationTask
from fairseq.trainer import Trainer

from fairseq_ext.errors import InputError
from fairseq_ext.folder.manifest import Manifest
from fairseq_ext.plugin.stored import find_sides, storage_of
from fairseq_ext.plugin.systems import check_fit
from fairseq_ext.plugin.vocabularies import VocabularyRecord


def option(default: Any, text: str) -> Any:
    """A field of a fairseq config, with its help."""
    return field(default=default, metadata={"help": text})


class CheckedTask(FairseqTask):
    """Refuses a folder, model, criterion or checkpoint that does not fit."""

    DICTIONARY = Dictionary
    vocabularies: VocabularyRecord

    @classmethod
    def load_dictionary(cls, filename: str) -> Dictionary:
        path = Path(filename)
        Manifest.load(path.parent)  # refuses a later format
        if not path.is_file():
            raise InputError(f"{path} is missing; check the folder's name and the languages")
        return cls.DICTIONARY.load(filename)

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> BaseFairseqModel:
        check_fit(self, "arch", cfg)
        return super().build_model(cfg, from_checkpoint)

    def build_criterion(self, cfg: Any) -> FairseqCriterion:
        check_fit(self, "criterion", cfg)
        return super().build_criterion(cfg)

    def build_bpe(self, args: Any) -> Any:
        bpe = super().build_bpe(args)
        if record := getattr(bpe, "vocabularies", None):  # a segmenter of ours, for the source
            symbols = self.vocabularies.symbols
            record.require({"target": symbols.get("source", symbols["target"])}, "--dpe-model")
        return bpe

    def state_dict(self) -> dict[str, Any]:
        state = dict(super().state_dict())
        self.vocabularies.save(state)
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.vocabularies.check(state_dict)
        super().load_state_dict(state_dict)


def _check_on_resuming(load_checkpoint: Callable) -> Callable:
    """fairseq's trainer shows a task nothing of a checkpoint that it resumes or fine-tunes."""

    @wraps(load_checkpoint)
    def load_and_check(trainer: Trainer, *args: Any, **kwargs: Any) -> Any:
        read = checkpoint_utils.load_checkpoint_to_cpu

        def read_and_check(*args: Any, **kwargs: Any) -> dict[str, Any]:
            state = read(*args, **kwargs)
            if isinstance(trainer.task, CheckedTask):
                trainer.task.vocabularies.check(state.get("task_state", {}))
            return state

        checkpoint_utils.load_checkpoint_to_cpu = read_and_check
        try:
            return load_checkpoint(trainer, *args, **kwargs)
        finally:
            checkpoint_utils.load_checkpoint_to_cpu = read

    return load_and_check


Trainer.load_checkpoint = _check_on_resuming(Trainer.load_checkpoint)


class BaseTranslationTask(CheckedTask, TranslationTask):
    SIDES = ("source", "target")

    def __init__(self, cfg: Any, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        self.vocabularies = VocabularyRecord(
            {"source": list(src_dict.symbols), "target": list(tgt_dict.symbols)},
            {"source": cfg.source_lang, "target": cfg.target_lang},
        )

    @classmethod
    def setup_task(cls, cfg: Any, **kwargs: Any) -> "BaseTranslationTask":
        folder = Path(utils.split_paths(cfg.data)[0])
        if not folder.is_dir():
            raise InputError(f"found no data folder at {folder}")
        if cfg.source_lang is None or cfg.target_lang is None:
            manifest = Manifest.load(folder)
            pair = [*manifest.subword_models] if manifest else infer_language_pair(folder)
            if len(pair) != 2 or None in pair:
                raise InputError(f"can't tell the languages of {folder}; name them with -s and -t")
            if cfg.source_lang == pair[1] or cfg.target_lang == pair[0]:
                pair = pair[::-1]
            cfg.source_lang, cfg.target_lang = (
                cfg.source_lang or pair[0],
                cfg.target_lang or pair[1],
            )
        kinds = {storage_of(folder, side) for side in find_sides(folder)}
        if cfg.dataset_impl is None and len(kinds) == 1:
            cfg.dataset_impl = kinds.pop()
        return super().setup_task(cfg, **kwargs)

    @classmethod
    def from_record(cls, cfg: Any, record: VocabularyRecord) -> "BaseTranslationTask":
        """The task with a checkpoint's own vocabularies, and no data folder."""
        cfg.source_lang, cfg.target_lang = (record.languages[side] for side in cls.SIDES)
        return cls(cfg, *map(record.dictionary, cls.SIDES))

    def reduce_metrics(self, logging_outputs: list[dict], criterion: FairseqCriterion) -> None:
        if any("_bleu_totals_0" in log for log in logging_outputs):
            # fairseq logs no BLEU for a batch of empty outputs, and fails when it then looks for
            # the best checkpoint. A count too small to change any score makes it log 0.
            logging_outputs = [*logging_outputs, {"_bleu_totals_0": 1e-9}]
        super().reduce_metrics(logging_outputs, criterion)
