"""``--arch expansion_transformer`` and ``expansion_lm``: iterative expansion."""

from argparse import ArgumentParser
from typing import Any

from fairseq.data import Dictionary
from fairseq.models import register_model
from fairseq.models.transformer import TransformerConfig
from torch import Tensor, nn

from fairseq_ext.expansion.decoder import ExpansionDecoder
from fairseq_ext.layers.attention import Memory
from fairseq_ext.plugin.model import BaseTransformer, WithoutSource, register_presets
from fairseq_ext.trees.levels import Levels


@register_model("expansion_transformer")
class ExpansionTransformer(BaseTransformer):
    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        ExpansionDecoder.add_args(parser)

    @classmethod
    def build_model(cls, args: Any, task: Any) -> "ExpansionTransformer":
        model = super().build_model(args, task)
        model.decoder.add_grammar(task.grammar)
        return model

    @classmethod
    def build_decoder(cls, args: Any, tgt_dict: Dictionary, table: nn.Embedding) -> nn.Module:
        return ExpansionDecoder(TransformerConfig.from_namespace(args), tgt_dict, table)

    def encode(self, src_tokens: Tensor) -> Memory | None:
        return self.encoder(src_tokens)

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        levels: Levels,
        nodes: Tensor,
        label_smoothing: float = 0,
    ) -> tuple[Tensor, Tensor]:
        """Each placeholder's loss, with and without label smoothing."""
        with self.precision():
            states = self.decoder(levels, self.encode(src_tokens), len(src_tokens))
            return self.decoder.losses(states, nodes, label_smoothing)


@register_model("expansion_lm")
class ExpansionLanguageModel(WithoutSource, ExpansionTransformer):
    pass


register_presets("expansion_transformer")
register_presets("expansion_lm")
