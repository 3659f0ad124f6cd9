"""``--task expansion_language_modeling``: text that grows as dependency trees, with no source."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.tasks import register_task

from fairseq_ext.errors import InputError
from fairseq_ext.expansion.generator import TreeGenerator
from fairseq_ext.expansion.task import ExpansionOptions, ExpansionTask
from fairseq_ext.folder.binary import EOS
from fairseq_ext.plugin.language_modeling import BaseLanguageModelingTask, LanguageModelingConfig


@dataclass
class ExpansionLanguageModelingConfig(ExpansionOptions, LanguageModelingConfig):
    pass


@register_task("expansion_language_modeling", dataclass=ExpansionLanguageModelingConfig)
class ExpansionLanguageModelingTask(ExpansionTask, BaseLanguageModelingTask):
    def inference_step(self, generator: Any, models: list, sample: dict, **_: Any) -> list:
        """Generates once for each sentence of the set, whose text plays no part."""
        if "id" not in sample:
            raise InputError(
                "an expansion_lm model reads no input: use fairseq-generate, with"
                " --expansion-template for words that it must keep"
            )
        if isinstance(generator, TreeGenerator):
            inputs = sample["net_input"]
            inputs["src_tokens"] = torch.full_like(inputs["src_tokens"][:, :1], EOS)
            inputs["src_lengths"] = torch.full_like(inputs["src_lengths"], 2)  # as if not blank
        results = generator.generate(models, sample)
        if self.cfg.output_trees:
            self.write_trees(sample["id"].tolist(), results, generator.options.nbest)
        return results
