"""The base of every task."""

from collections.abc import Callable
from dataclasses import field
from functools import wraps
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils, utils
from fairseq.criterions import FairseqCriterion
from fairseq.data import Dictionary
from fairseq.models import BaseFairseqModel
from fairseq.tasks import FairseqTask
from fairseq.trainer import Trainer

from fairseq_ext.errors import InputError
from fairseq_ext.folder.manifest import Manifest
from fairseq_ext.plugin.systems import check_fit, name_of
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
        state = super().state_dict() | {"task": name_of(self)}
        self.vocabularies.save(state)
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.check_checkpoint(state_dict)
        super().load_state_dict(state_dict)

    def check_checkpoint(self, state: dict[str, Any]) -> None:
        """Refuse a checkpoint that does not fit, given its task's saved state."""
        self.vocabularies.check(state)

    @property
    def folder(self) -> Path:
        """The first data folder, which has the vocabularies."""
        return Path(utils.split_paths(self.cfg.data)[0])

    def folder_of(self, split: str, epoch: int) -> Path:
        """Of several folders, training takes one an epoch, and all else the first."""
        folders = utils.split_paths(self.cfg.data)
        return Path(folders[(epoch - 1) % len(folders) if split == self.cfg.train_subset else 0])


def _check_on_resuming(load_checkpoint: Callable) -> Callable:
    """fairseq's trainer shows a task nothing of a checkpoint that it resumes or fine-tunes."""

    @wraps(load_checkpoint)
    def load_and_check(trainer: Trainer, *args: Any, **kwargs: Any) -> Any:
        read = checkpoint_utils.load_checkpoint_to_cpu

        def read_and_check(*args: Any, **kwargs: Any) -> dict[str, Any]:
            state = read(*args, **kwargs)
            if isinstance(trainer.task, CheckedTask):
                trainer.task.check_checkpoint(state.get("task_state", {}))
            elif hasattr(trainer.task, "vocabularies"):  # a stock task with a model of ours
                trainer.task.vocabularies.check(state.get("task_state", {}))
            return state

        checkpoint_utils.load_checkpoint_to_cpu = read_and_check
        try:
            return load_checkpoint(trainer, *args, **kwargs)
        finally:
            checkpoint_utils.load_checkpoint_to_cpu = read

    return load_and_check


Trainer.load_checkpoint = _check_on_resuming(Trainer.load_checkpoint)
