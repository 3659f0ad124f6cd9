"""The base of the tasks that segment their training data afresh each epoch.

A whole epoch is segmented in memory before its batches are made, so batches are sized by the true
lengths, and loader workers only read. The ranks share the work, each on its own device. All noise
comes from (seed, epoch, side, place in the corpus), so neither the number of ranks or workers nor a
resume changes it.
"""

import copy
import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Optional

import numpy as np
import torch
from fairseq.data import Dictionary, FairseqDataset
from fairseq.tasks.translation import TranslationConfig
from omegaconf import II
from torch import distributed

from fairseq_ext.dpe.segmenter import Pick, Segmenter
from fairseq_ext.errors import InputError, refuse_options
from fairseq_ext.lattice.spelling import Spelling
from fairseq_ext.plugin.stored import blocks, rows
from fairseq_ext.plugin.task import BaseTranslationTask, option
from fairseq_ext.segmentation.subwords import Sentences, SubwordModel, find_subword_model

logger = logging.getLogger(__name__)
SAMPLERS = {"bpe-dropout": "bpe", "unigram": "unigram"}  # and the kind of model that each needs
_BLOCK = 2000  # sentences that share a random generator


@dataclass
class ResegmentingConfig(TranslationConfig):
    source_segmenter: Optional[str] = option(None, "bpe-dropout, unigram or a dpe_lm checkpoint")
    source_subword_model: Optional[str] = option(
        None, "for a stock folder: the source's SentencePiece model or subword-nmt codes"
    )
    bpe_dropout: float = option(0.1, "the probability that bpe-dropout skips a merge")
    unigram_alpha: float = option(0.2, "the exponent of unigram sampling; lower is noisier")
    dpe_temperature: float = option(0.0, "above 0, DPE samples in training, and not its best")
    seed: int = II("common.seed")
    cpu: bool = II("common.cpu")
    max_epoch: int = II("optimization.max_epoch")


# New pieces from (sentences, their sources, a seed or None for the best, the first one's number).
_Method = Callable[[Sentences, Sentences | None, Any, int], Sentences]


class _InMemory:
    """Sentences in one array, in place of a memory-mapped side."""

    def __init__(self, tokens: np.ndarray, sizes: np.ndarray) -> None:
        self._tokens, self.sizes, self._ends = tokens, sizes, sizes.cumsum()

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> torch.Tensor:
        end = self._ends[index]
        return torch.from_numpy(self._tokens[end - self.sizes[index] : end].astype(np.int64))


class ResegmentingTask(BaseTranslationTask):
    def __init__(self, cfg: Any, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        refuse_options(cfg, ("load_alignments", "num_batch_buckets"), "this task")
        if not (0 <= cfg.bpe_dropout <= 1 and cfg.unigram_alpha > 0 and cfg.dpe_temperature >= 0):
            raise InputError(
                "expected --bpe-dropout from 0 to 1, --unigram-alpha above 0, and --dpe-temperature"
                f" from 0 up; found {cfg.bpe_dropout}, {cfg.unigram_alpha}, {cfg.dpe_temperature}"
            )
        super().__init__(cfg, src_dict, tgt_dict)
        self._names = {side: getattr(cfg, f"{side}_segmenter", None) for side in self.SIDES}
        self._segmenters: dict[str, Segmenter] = {}
        self._training: FairseqDataset | None = None
        self._epoch_iterator: object = None

    def state_dict(self) -> dict[str, Any]:
        """Remembers a source's DPE model, since the source must be split so at any later use."""
        name = str(self._names["source"])
        remembered = {"given": name, "path": os.path.abspath(name)}
        return super().state_dict() | {"source_dpe": remembered if self._is_dpe("source") else None}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        remembered = state_dict.get("source_dpe")
        if remembered and self._names["source"] in (None, remembered["given"]):
            self._names["source"] = remembered["path"]

    def load_dataset(
        self, split: str, epoch: int = 1, combine: bool = False, **kwargs: Any
    ) -> None:
        super().load_dataset(split, epoch, combine, **kwargs)
        # Only generate and validate pass a task_cfg; they must get no noise on any split.
        if split == self.cfg.train_subset and "task_cfg" not in kwargs:
            changing = self._changing_sides()
            fixed = [side for side in self.SIDES if self._names[side] and side not in changing]
            pairs = self._resegmented(self.datasets[split], fixed)
            self._training = pairs if changing else None
        else:
            pairs = self._resegmented(self.datasets[split], filter(self._is_dpe, self.SIDES))
        self.datasets[split] = self.for_model(pairs)

    def get_batch_iterator(self, dataset: FairseqDataset, **options: Any) -> Any:
        if not (self._training and dataset is self.datasets[self.cfg.train_subset]):
            return super().get_batch_iterator(dataset, **options)
        self.end_epoch()
        epoch = options.get("epoch", 1)
        if not 0 < self.cfg.max_epoch < epoch:  # fairseq asks for one epoch more than it runs
            dataset = self.for_model(
                self._resegmented(self._training, self._changing_sides(), epoch)
            )
        options["disable_iterator_cache"] = True
        self._epoch_iterator = super().get_batch_iterator(dataset, **options)
        return self._epoch_iterator

    def end_epoch(self) -> None:
        """Free the last epoch's sentences and loader workers, now.

        fairseq's iterator refers to itself, so it would wait for the garbage collector, under which
        torch takes five seconds to stop each worker.
        """
        if self._epoch_iterator is not None:
            vars(self._epoch_iterator).clear()

    def for_model(self, pairs: FairseqDataset) -> FairseqDataset:
        """What to batch, given the final pairs."""
        return pairs

    def build_dataset_for_inference(self, src_tokens: list, src_lengths: Any, **extras: Any) -> Any:
        sources = self.sources_as_trained([tokens.numpy() for tokens in src_tokens])
        tokens = [torch.from_numpy(source).long() for source in sources]
        return super().build_dataset_for_inference(tokens, list(map(len, tokens)), **extras)

    def sources_as_trained(self, sources: Sentences) -> Sentences:
        """Sources in any of the vocabulary's pieces, split as the model's validation data was."""
        if not self._is_dpe("source"):
            return sources
        return self._dpe("source")(sources, None, None, 0)

    def _is_dpe(self, side: str) -> bool:
        return self._names[side] not in (None, *SAMPLERS)

    def _changing_sides(self) -> list[str]:
        """The sides that differ between epochs. A DPE target follows its source."""
        sides: list[str] = []
        for side in filter(self._names.get, self.SIDES):
            is_random = not self._is_dpe(side) or self.cfg.dpe_temperature
            if is_random or (sides and self._segmenter(side).needs_source):
                sides.append(side)
        return sides

    def _resegmented(self, pairs: Any, sides: Iterable[str], epoch: int = 0) -> FairseqDataset:
        """A copy of the pairs with new pieces on these sides; random ones in an ``epoch``."""
        pairs = copy.copy(pairs)
        for side in sides:
            seed = (self.cfg.seed, epoch, self.SIDES.index(side)) if epoch else None
            if side == "source":
                pairs.src = self._split_side(side, pairs.src, None, seed)
                pairs.sizes = pairs.src_sizes = pairs.src.sizes
            elif pairs.tgt is not None:
                pairs.tgt = self._split_side(side, pairs.tgt, pairs.src, seed)
                pairs.tgt_sizes = pairs.tgt.sizes
            if pairs.tgt is not None:
                pairs.sizes = np.column_stack([pairs.src_sizes, pairs.tgt_sizes])
        return pairs

    def _split_side(self, side: str, stored: Any, source: Any, seed: tuple | None) -> _InMemory:
        method = self._dpe(side) if self._is_dpe(side) else self._sampler(side)
        shared = distributed.is_initialized()
        rank, ranks = (distributed.get_rank(), distributed.get_world_size()) if shared else (0, 1)
        dtype = np.min_scalar_type(len(self.vocabularies.symbols[side]))
        parts = []
        for block in list(blocks(range(len(stored)), _BLOCK))[rank::ranks]:
            sources = rows(source, block) if source is not None and self._is_dpe(side) else None
            fresh = method(rows(stored, block), sources, seed, block.start)
            parts.append((block.start, np.concatenate(fresh).astype(dtype), list(map(len, fresh))))
        everyone: list[Any] = [parts] * ranks
        if shared:
            distributed.all_gather_object(everyone, parts)
        _, tokens, sizes = zip(*sorted(part for own in everyone for part in own), strict=True)
        result = _InMemory(np.concatenate(tokens), np.concatenate(sizes))
        logger.info(f"{side} split by {self._names[side]}: {result.sizes.sum():,} pieces")
        return result

    def _sampler(self, side: str) -> _Method:
        name = str(self._names[side])
        folder, language = (
            self.folder_of("", 1),
            self.vocabularies.languages[side],
        )
        named = getattr(self.cfg, f"{side}_subword_model")
        if not (path := find_subword_model(folder, language, named)):
            raise InputError(
                f"{name} needs the SentencePiece model or subword-nmt codes that {folder} was made"
                f" with; name them with --{side}-subword-model"
            )
        model = SubwordModel(path, Spelling(self.vocabularies.symbols[side]))
        if model.kind != SAMPLERS[name]:
            raise InputError(f"{name} needs a {SAMPLERS[name]} model, and {path} is {model.kind}")
        noise = self.cfg.bpe_dropout if model.kind == "bpe" else self.cfg.unigram_alpha

        def split(sentences: Sentences, _: Any, seed: tuple, first: int) -> Sentences:
            texts = model.spelling.spell_each(sentences)
            return model.split(texts, noise, np.random.default_rng([*seed, first]))

        return split

    def _segmenter(self, side: str) -> Segmenter:
        path = str(self._names[side])
        if side in self._segmenters:
            return self._segmenters[side]
        if not os.path.isfile(path):
            raise InputError(
                f"--{side}-segmenter takes {', '.join(SAMPLERS)} or a DPE checkpoint, and there is"
                f" no file {path}"
            )
        segmenter = Segmenter(path, cpu=self.cfg.cpu)
        if segmenter.needs_source and side == "source":
            raise InputError(f"{path} needs a source of its own; split sources with a dpe_lm model")
        symbols = self.vocabularies.symbols
        segmenter.vocabularies.require({"source": symbols["source"], "target": symbols[side]}, path)
        return self._segmenters.setdefault(side, segmenter)

    def _dpe(self, side: str) -> _Method:
        segmenter = self._segmenter(side)

        def split(sentences: Sentences, sources: Any, seed: tuple | None, first: int) -> Sentences:
            pick = Pick(1, self.cfg.dpe_temperature, seed) if seed else Pick()
            return segmenter.resegment(sentences, sources, pick, first)

        return split
