"""``--arch dpe_transformer`` and ``dpe_lm``: DPE's decoder, with an encoder and without."""

from argparse import ArgumentParser, Namespace
from typing import Any

from fairseq.data import Dictionary
from fairseq.models import FairseqEncoder, register_model
from fairseq.models.transformer import TransformerConfig, base_architecture
from torch import Tensor, nn

from fairseq_ext.dpe.decoder import CharacterDecoder
from fairseq_ext.lattice.build import Lattices
from fairseq_ext.layers.attention import Memory
from fairseq_ext.plugin.model import BaseTransformer, register_presets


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
        return self.decoder.losses(lattices, self.encode(src_tokens), label_smoothing)


@register_model("dpe_lm")
class DpeLanguageModel(DpeTransformer):
    """Takes the same flags, so that one set serves both."""

    @classmethod
    def adjust(cls, args: Namespace) -> None:
        base_architecture(args)  # as in the stock model, the encoder's sizes are the defaults
        args.encoder_embed_dim = args.decoder_embed_dim

    @classmethod
    def build_encoder(cls, args: Any, src_dict: Dictionary, table: nn.Embedding) -> FairseqEncoder:
        return FairseqEncoder(src_dict)

    @classmethod
    def build_decoder(cls, args: Any, tgt_dict: Dictionary, table: nn.Embedding) -> nn.Module:
        cfg = TransformerConfig.from_namespace(args)
        cfg.no_cross_attention = True
        return super().build_decoder(cfg, tgt_dict, table)

    def encode(self, src_tokens: Tensor | None) -> None:
        return None


register_presets("dpe_transformer")
register_presets("dpe_lm")
