"""``--arch dpe_transformer`` and ``dpe_lm``: DPE's decoder, with an encoder and without."""

from argparse import ArgumentParser
from typing import Any

from fairseq.data import Dictionary
from fairseq.models import register_model
from fairseq.models.transformer import TransformerConfig
from torch import Tensor, nn

from fairseq_ext.dpe.decoder import CharacterDecoder
from fairseq_ext.lattice.build import Lattices
from fairseq_ext.layers.attention import Memory
from fairseq_ext.plugin.model import BaseTransformer, WithoutSource, register_presets


@register_model("dpe_transformer")
class DpeTransformer(BaseTransformer):
    """A `fairseq_ext.dpe.decoder.DpeModel`."""

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        CharacterDecoder.add_args(parser)

    @classmethod
    def build_decoder(cls, args: Any, tgt_dict: Dictionary, table: nn.Embedding) -> nn.Module:
        return CharacterDecoder(TransformerConfig.from_namespace(args), tgt_dict, table)

    def encode(self, src_tokens: Tensor | None) -> Memory | None:
        return self.encoder(src_tokens)

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        lattices: Lattices,
        label_smoothing: float = 0,
    ) -> tuple[Tensor, Tensor]:
        with self.precision():
            return self.decoder.losses(lattices, self.encode(src_tokens), label_smoothing)


@register_model("dpe_lm")
class DpeLanguageModel(WithoutSource, DpeTransformer):
    pass


register_presets("dpe_transformer")
register_presets("dpe_lm")
