"""A trained translation model, for the commands that explain it."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils, utils

from fairseq_ext.errors import InputError


class Translator:
    """Any translation checkpoint, stock or ours, on a prepared folder."""

    def __init__(self, folder: Path, path: Path, *, beam: int, cpu: bool, **overrides: Any) -> None:
        if not path.is_file():
            raise InputError(f"found no checkpoint at {path}")
        overrides |= {"data": str(folder), "eval_bleu": False}
        loaded = checkpoint_utils.load_model_ensemble_and_task([str(path)], overrides)
        (model,), self._cfg, self.task = loaded
        self._device = "cuda" if torch.cuda.is_available() and not cpu else "cpu"
        self._models = [model.to(self._device).eval()]
        self._search = self.task.build_generator(self._models, Namespace(beam=beam))
        self._scorer = self.task.build_generator(self._models, Namespace(score_reference=True))

    def batches(self, split: str) -> Iterator[dict]:
        self.task.load_dataset(split, task_cfg=self._cfg.task)
        batches = self.task.get_batch_iterator(dataset=self.task.dataset(split), max_tokens=4096)
        return batches.next_epoch_itr(shuffle=False)

    def translate(self, sample: dict) -> list[str]:
        return [self.text(best["tokens"]) for best in self._run(self._search, sample)]

    def nats(self, sample: dict) -> list[float]:
        """Each reference's negative log-probability."""
        return [-float(best["positional_scores"].sum()) for best in self._run(self._scorer, sample)]

    def text(self, tokens: torch.Tensor) -> str:
        dictionary = self.task.target_dictionary
        return dictionary.string(utils.strip_pad(tokens.cpu(), dictionary.pad()), "sentencepiece")

    def _run(self, generator: Any, sample: dict) -> list[dict]:
        sample = utils.apply_to_sample(lambda x: x.to(self._device), sample)
        return [found[0] for found in self.task.inference_step(generator, self._models, sample)]
