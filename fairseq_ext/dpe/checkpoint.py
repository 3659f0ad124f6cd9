"""Loads a DPE model from its checkpoint alone, which holds its vocabularies."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from fairseq import tasks

from fairseq_ext.errors import InputError
from fairseq_ext.plugin.stored import read_checkpoint
from fairseq_ext.plugin.vocabularies import KEY, VocabularyRecord

_TASKS = ("dpe_translation", "dpe_language_modeling")


class Loaded(NamedTuple):
    model: Any  # a `decoder.DpeModel`, in evaluation mode
    task: Any  # one of `_TASKS`, without any data


def load_dpe(path: str | Path, *, cpu: bool) -> Loaded:
    """The model, on the current GPU if there is one and ``cpu`` is not set."""
    state = read_checkpoint(path)
    cfg, saved = state["cfg"], state.get("task_state", {})
    if (name := cfg.task._name) not in _TASKS or KEY not in saved:
        raise InputError(f"{path} was trained with --task {name}, not {' or '.join(_TASKS)}")
    options = tasks.TASK_DATACLASS_REGISTRY[name]()
    options.cpu = cpu
    task = tasks.TASK_REGISTRY[name].from_record(options, VocabularyRecord.load(saved))
    task.load_state_dict(saved)
    with torch.random.fork_rng(devices=[]):
        model = task.build_model(cfg.model, from_checkpoint=True)
    model.load_state_dict(state["model"], model_cfg=cfg.model)
    return Loaded((model.cuda() if torch.cuda.is_available() and not cpu else model).eval(), task)
