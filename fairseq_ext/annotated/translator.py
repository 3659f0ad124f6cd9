"""A trained translation model, for the commands that explain it."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils, utils

from fairseq_ext.morphology.words import Word
from fairseq_ext.plugin.stored import read_checkpoint


class Translator:
    """Any translation checkpoint, stock or ours, on a prepared folder."""

    def __init__(self, folder: Path, path: Path, *, beam: int, cpu: bool, **overrides: Any) -> None:
        overrides |= {"data": str(folder), "eval_bleu": False}
        state = read_checkpoint(path, overrides)
        loaded = checkpoint_utils.load_model_ensemble_and_task([str(path)], state=state)
        (model,), self._cfg, self.task = loaded
        self._device = "cuda" if torch.cuda.is_available() and not cpu else "cpu"
        self._models = [model.to(self._device).eval()]
        self._search = self.task.build_generator(self._models, Namespace(beam=beam))
        self._scorer = self.task.build_generator(self._models, Namespace(score_reference=True))

    def batches(self, split: str) -> Iterator[dict]:
        self.task.load_dataset(split, task_cfg=self._cfg.task)
        batches = self.task.get_batch_iterator(dataset=self.task.dataset(split), max_tokens=4096)
        return batches.next_epoch_itr(shuffle=False)

    def translate_words(self, sentences: list[list[Word]]) -> list[str]:
        found = self.task.translate_words(self._search, self._models, sentences)
        return [self._text(best["tokens"]) for best, *_ in found]

    def results(self, sample: dict) -> Iterator[tuple[int, str, str, float]]:
        """Each sentence's number, translation, reference, and the reference's loss in nats."""
        batch = utils.apply_to_sample(lambda x: x.to(self._device, copy=True), sample)
        scored = self.task.inference_step(self._scorer, self._models, batch)
        batch = utils.apply_to_sample(lambda x: x.to(self._device), sample)
        found = self.task.inference_step(self._search, self._models, batch)
        rows = zip(batch["id"].tolist(), found, batch["target"], scored, strict=True)
        for number, (best, *_), target, (score,) in rows:
            nats = -float(score["positional_scores"].sum())
            yield number, self._text(best["tokens"]), self._text(target), nats

    def _text(self, tokens: torch.Tensor) -> str:
        dictionary = self.task.target_dictionary
        return dictionary.string(utils.strip_pad(tokens.cpu(), dictionary.pad()), "sentencepiece")
