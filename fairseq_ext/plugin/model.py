"""The base of every model: the stock Transformer's options, and the size presets."""

from argparse import Namespace
from functools import partial
from typing import Any

from fairseq.data import Dictionary
from fairseq.models import register_model_architecture
from fairseq.models.transformer import TransformerConfig, TransformerModel
from fairseq.tasks import FairseqTask
from omegaconf import OmegaConf
from torch import Tensor, nn

from fairseq_ext.errors import refuse_options
from fairseq_ext.layers.attention import Memory
from fairseq_ext.layers.stacks import Encoder, PieceDecoder
from fairseq_ext.plugin.systems import check_fit


def _both_sides(**sizes: int) -> dict[str, Any]:
    return {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()}


PRESETS = {
    "": {},
    "_tiny": _both_sides(layers=4, embed_dim=128, ffn_embed_dim=256, attention_heads=4),
    "_iwslt": _both_sides(layers=6, embed_dim=512, ffn_embed_dim=1024, attention_heads=4),
    "_big": _both_sides(embed_dim=1024, ffn_embed_dim=4096, attention_heads=16) | {"dropout": 0.3},
}
# Stock options that the shared layers do not implement.
_REFUSED = (
    "adaptive_input", "adaptive_softmax_cutoff", "base_layers", "char_inputs",
    "cross_self_attention", "decoder_xformers_att_config", "encoder_xformers_att_config",
    "no_cross_attention", "offload_activations", "quant_noise_pq", "quant_noise_scalar",
)  # fmt: skip


def register_presets(model: str) -> None:
    """Register the architectures ``model``, ``model_tiny``, ``model_iwslt`` and ``model_big``."""
    for suffix, preset in PRESETS.items():
        register_model_architecture(model, model + suffix)(partial(_fill_in, preset))


def _fill_in(preset: dict[str, Any], args: Any) -> None:
    for name, value in preset.items():
        if getattr(args, name, None) is None:
            setattr(args, name, value)


class BaseTransformer(TransformerModel):
    """A stock Transformer on the shared layers. A subclass supplies its decoder."""

    @classmethod
    def hub_models(cls) -> dict:
        return {}

    @classmethod
    def build_model(cls, args: Any, task: FairseqTask) -> Any:
        if OmegaConf.is_config(args):  # from hydra, with the same flat names as the flags
            args = Namespace(**OmegaConf.to_container(args, resolve=True))
        check_fit(task, "arch", args)
        refuse_options(args, _REFUSED, "this architecture")
        cls.adjust(args)
        return super().build_model(args, task)

    @classmethod
    def adjust(cls, args: Namespace) -> None:
        """A subclass's last word on the options, before the model is built."""

    @classmethod
    def build_encoder(cls, args: Any, src_dict: Dictionary, table: nn.Embedding) -> Encoder:
        return Encoder(TransformerConfig.from_namespace(args), src_dict, table)


class PieceTransformer(BaseTransformer):
    """One with an ordinary decoder, for any stock criterion. A subclass supplies `encode`."""

    @classmethod
    def build_decoder(cls, args: Any, tgt_dict: Dictionary, table: nn.Embedding) -> PieceDecoder:
        return PieceDecoder(TransformerConfig.from_namespace(args), tgt_dict, table)

    def encode(self, src_tokens: Tensor, **inputs: Any) -> Memory:
        """The source as the decoder attends to it, from a batch's ``net_input``."""
        raise NotImplementedError

    def forward(self, prev_output_tokens: Tensor, **inputs: Any) -> tuple[Tensor, dict]:
        return self.decoder.logits(prev_output_tokens, self.encode(**inputs)), {}
