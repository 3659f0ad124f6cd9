"""``--arch sparse_factored_transformer``: a Transformer whose source words are sums of factors."""

from argparse import ArgumentParser
from typing import Any

from fairseq.models import register_model
from torch import Tensor

from fairseq_ext.layers.attention import Memory
from fairseq_ext.layers.factors import FactorEmbedding
from fairseq_ext.plugin.model import PieceTransformer, register_presets


@register_model("sparse_factored_transformer")
class SparseFactoredTransformer(PieceTransformer):
    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        text = "with --factor-mode concat, the size of each column's embedding (default: 32)"
        parser.add_argument("--factor-embed-dim", type=int, help=text)

    @classmethod
    def build_model(cls, args: Any, task: Any) -> "SparseFactoredTransformer":
        model = super().build_model(args, task)
        model.embed_factors = FactorEmbedding(
            task.factors,
            model.cfg.encoder.embed_dim,
            task.cfg.linguistic_dropout,
            getattr(model.args, "factor_embed_dim", 32),
        )
        return model

    def encode(self, src_tokens: Tensor, **inputs: Any) -> Memory:
        table = self.encoder.embed_tokens
        return self.encoder(*self.embed_factors(src_tokens, table, inputs["factors"]))

    def upgrade_state_dict_named(self, state_dict: dict[str, Tensor], name: str) -> None:
        """A stock Transformer's checkpoint has no factors, so they start as they were built."""
        super().upgrade_state_dict_named(state_dict, name)
        fresh = self.embed_factors.state_dict(prefix="embed_factors.")
        if not fresh.keys() & state_dict.keys():
            state_dict.update(fresh)


register_presets("sparse_factored_transformer")
