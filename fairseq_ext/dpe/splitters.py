"""The ways of splitting one side of a stored corpus again."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import distributed

from fairseq_ext.dpe.segmenter import Pick, Segmenter
from fairseq_ext.errors import InputError
from fairseq_ext.plugin.stored import blocks, rows
from fairseq_ext.segmentation.subwords import Sentences, SubwordModel

SAMPLERS = {"bpe-dropout": "bpe", "unigram": "unigram"}  # and the kind of model that each needs
_BLOCK = 2000  # sentences that share a random generator
Seed = tuple[int, ...]  # empty for no noise


class Splitter(Protocol):
    is_random: bool
    needs_source: bool

    def __call__(
        self, sentences: Sentences, sources: Sentences | None, seed: Seed, first: int
    ) -> Sentences:
        """New pieces for a run of sentences, which starts at number ``first``."""


class SubwordSplitter:
    is_random, needs_source = True, False

    def __init__(self, name: str, model: SubwordModel, noise: float) -> None:
        if model.kind != SAMPLERS[name]:
            raise InputError(
                f"{name} needs a {SAMPLERS[name]} model, and {model.path} is {model.kind}"
            )
        self._model, self._noise = model, noise

    def __call__(
        self, sentences: Sentences, sources: Sentences | None, seed: Seed, first: int
    ) -> Sentences:
        texts = self._model.spelling.spell_each(sentences)
        return self._model.split(texts, self._noise, np.random.default_rng([*seed, first]))


class DpeSplitter:
    def __init__(
        self, path: str, side: str, symbols: dict[str, list[str]], temperature: float, cpu: bool
    ) -> None:
        if not Path(path).is_file():
            raise InputError(
                f"--{side}-segmenter takes {', '.join(SAMPLERS)} or a DPE checkpoint, and there is"
                f" no file {path}"
            )
        self._segmenter, self._temperature = Segmenter(path, cpu=cpu), temperature
        self.is_random, self.needs_source = temperature > 0, self._segmenter.needs_source
        if self.needs_source and side == "source":
            raise InputError(f"{path} needs a source of its own; split sources with a dpe_lm model")
        ours = {"source": symbols["source"], "target": symbols[side]}
        self._segmenter.vocabularies.require(ours, path)

    def __call__(
        self, sentences: Sentences, sources: Sentences | None, seed: Seed, first: int
    ) -> Sentences:
        pick = Pick(1, self._temperature, seed) if seed else Pick()
        return self._segmenter.resegment(sentences, sources, pick, first)


class SplitSide:
    """A whole side with new pieces, in one array. The ranks share the work; each gets it all."""

    def __init__(self, splitter: Splitter, stored: Any, source: Any, seed: Seed, size: int) -> None:
        shared = distributed.is_initialized()
        rank, ranks = (distributed.get_rank(), distributed.get_world_size()) if shared else (0, 1)
        parts, dtype = [], np.min_scalar_type(size)
        for block in list(blocks(range(len(stored)), _BLOCK))[rank::ranks]:
            sources = rows(source, block) if splitter.needs_source else None
            fresh = splitter(rows(stored, block), sources, seed, block.start)
            parts.append((block.start, np.concatenate(fresh).astype(dtype), list(map(len, fresh))))
        everyone: list[Any] = [parts] * ranks
        if shared:
            distributed.all_gather_object(everyone, parts)
        _, tokens, sizes = zip(*sorted(part for own in everyone for part in own), strict=True)
        self._tokens, self.sizes = np.concatenate(tokens), np.concatenate(sizes)
        self._ends = self.sizes.cumsum()

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> torch.Tensor:
        end = self._ends[index]
        return torch.from_numpy(self._tokens[end - self.sizes[index] : end].astype(np.int64))
