"""``--task expansion_translation``: translations that grow as dependency trees."""

from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import count
from typing import Any

from fairseq.data import Dictionary, FairseqDataset
from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationConfig

from fairseq_ext.errors import refuse_options
from fairseq_ext.expansion.task import ExpansionOptions, ExpansionTask
from fairseq_ext.folder.binary import PAD
from fairseq_ext.plugin.translation import BaseTranslationTask


@dataclass
class ExpansionTranslationConfig(ExpansionOptions, TranslationConfig):
    pass


@register_task("expansion_translation", dataclass=ExpansionTranslationConfig)
class ExpansionTranslationTask(ExpansionTask, BaseTranslationTask):
    def __init__(self, cfg: Any, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        refuse_options(cfg, ("load_alignments", "num_batch_buckets"), "this task")
        super().__init__(cfg, src_dict, tgt_dict)
        self._numbers: dict[tuple, deque[int]] = defaultdict(deque)  # of lines, by their pieces
        self._lines = count()

    def build_dataset_for_inference(
        self, src_tokens: list, *args: Any, **kwargs: Any
    ) -> FairseqDataset:
        """fairseq-interactive passes on no line numbers, and sorts its buffer."""
        for tokens in src_tokens:
            self._numbers[tuple(tokens.tolist())].append(next(self._lines))
        return super().build_dataset_for_inference(src_tokens, *args, **kwargs)

    def inference_step(self, generator: Any, models: list, sample: dict, **options: Any) -> list:
        results = super().inference_step(generator, models, sample, **options)
        if self._numbers:
            rows = sample["net_input"]["src_tokens"].tolist()
            numbers = [self._number(tuple(p for p in row if p != PAD)) for row in rows]
        else:
            numbers = sample["id"].tolist()
        if "id" not in sample:
            self._print_steps(numbers, results, generator.options.nbest)
        if self.cfg.output_trees:
            self.write_trees(numbers, results, generator.options.nbest)
        return results

    def _number(self, pieces: tuple) -> int:
        number = self._numbers[pieces].popleft()
        if not self._numbers[pieces]:
            del self._numbers[pieces]
        return number

    def _print_steps(self, numbers: list[int], results: list[list[dict]], nbest: int) -> None:
        """The lines that fairseq-generate prints, and fairseq-interactive does not."""
        for number, hypotheses in zip(numbers, results, strict=True):
            for hypothesis in hypotheses[:nbest]:
                if self.prints_steps:
                    print(f"I-{number}\t{hypothesis['steps']}")
                for step, shown in enumerate(hypothesis.get("history", ())):
                    print(f"E-{number}_{step}\t{self.tgt_dict.string(shown['tokens'])}")
