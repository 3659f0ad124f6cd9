"""``--arch sparse_factored_transformer``: a Transformer whose source words are sums of factors."""

from typing import Any

from fairseq.models import register_model
from torch import Tensor

from fairseq_ext.layers.attention import Memory
from fairseq_ext.plugin.model import register_presets
from fairseq_ext.plugin.piece_model import PieceTransformer


@register_model("sparse_factored_transformer")
class SparseFactoredTransformer(PieceTransformer):
    def encode(self, src_tokens: Tensor, **inputs: Any) -> Memory:
        table = self.encoder.embed_tokens
        return self.encoder(*self.embed_factors(src_tokens, table, inputs["factors"]))


register_presets("sparse_factored_transformer")
