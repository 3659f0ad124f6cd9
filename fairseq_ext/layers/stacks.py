"""fairseq's Transformer encoder and decoder, running on the shared layers."""

import math
from functools import cache

import torch
from fairseq.data import Dictionary
from fairseq.distributed import fsdp_wrap
from fairseq.models.transformer import (
    TransformerConfig,
    TransformerDecoderBase,
    TransformerEncoderBase,
)
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.utils.checkpoint import checkpoint

from fairseq_ext.layers.attention import Context, Itself, Memory
from fairseq_ext.layers.basic import Dropout, linear
from fairseq_ext.layers.layer import Layer, Wanted
from fairseq_ext.layers.packing import Packing


class Encoder(TransformerEncoderBase):
    def __init__(self, cfg: TransformerConfig, dictionary: Dictionary, table: nn.Embedding) -> None:
        super().__init__(cfg, dictionary, table)
        self.dropout_module = Dropout(cfg.dropout, "TransformerEncoder")

    def build_encoder_layer(self, cfg: TransformerConfig) -> nn.Module:
        return fsdp_wrap(Layer(cfg, "encoder"), min_num_params=cfg.min_params_to_wrap)

    def forward(self, src_tokens: Tensor, embeddings: Tensor | None = None) -> Memory:
        """Padding may stand anywhere; it takes no position."""
        x, _ = self.forward_embedding(src_tokens, embeddings)
        visible = src_tokens != self.padding_idx
        packing = Packing(*visible.shape)
        x = run_layers(self, packing.pack(x), packing, Itself(visible[:, None, None]))
        return Memory(packing.spread(x), visible)


class Decoder(TransformerDecoderBase):
    """A subclass turns its own kind of input into embeddings, and calls `decode`."""

    def __init__(self, cfg: TransformerConfig, dictionary: Dictionary, table: nn.Embedding) -> None:
        super().__init__(cfg, dictionary, table, no_encoder_attn=cfg.no_cross_attention)
        self.dropout_module = Dropout(cfg.dropout, "TransformerDecoder")

    def build_decoder_layer(self, cfg: TransformerConfig, no_encoder_attn: bool) -> nn.Module:
        layer = Layer(cfg, "decoder", None if no_encoder_attn else cfg.encoder.embed_dim)
        return fsdp_wrap(layer, min_num_params=cfg.min_params_to_wrap)

    def decode(
        self,
        x: Tensor,
        positions: Tensor,
        packing: Packing,
        context: Context,
        memory: Context | None,
        wanted: Wanted | None = None,
    ) -> Tensor:
        """Packed embeddings ``[N, D]`` at ``positions [N]`` to the output layer's input."""
        x = self.embed_scale * x
        if self.project_in_dim is not None:
            x = self.project_in_dim(x)
        if self.embed_positions is not None:
            x = x + self._position_vectors(positions).to(x.dtype)
        if self.layernorm_embedding is not None:
            x = self.layernorm_embedding(x)
        x = run_layers(self, self.dropout_module(x), packing, context, memory, wanted)
        return x if self.project_out_dim is None else self.project_out_dim(x)

    def _position_vectors(self, positions: Tensor) -> Tensor:
        """fairseq's vectors, for positions in any order and of any size."""
        positions = positions + self.padding_idx + 1
        if isinstance(table := self.embed_positions, nn.Embedding):
            return torch.embedding(table.weight, positions.clamp(max=table.num_embeddings - 1))
        rates, phases = _waves(self.embed_dim, positions.device)
        return torch.addcmul(phases, positions[:, None], rates).sin_()


class PieceDecoder(Decoder):
    """The ordinary decoder, which reads the pieces that it writes."""

    def forward(
        self, pieces: Tensor, positions: Tensor, packing: Packing, context: Context, memory: Context
    ) -> Tensor:
        """The states ``[N, D]`` for packed pieces."""
        return self.decode(self.embed_tokens(pieces), positions, packing, context, memory)

    def states(self, pieces: Tensor, memory: Context) -> Tensor:
        """``[B, T, D]`` after whole rows of pieces, which are padded on the right."""
        packing = Packing(*pieces.shape)
        positions = torch.arange(packing.steps, device=pieces.device).repeat(packing.batch)
        return packing.spread(self(pieces.flatten(), positions, packing, Itself(), memory))

    def output_layer(self, states: Tensor) -> Tensor:
        logits = linear(states.flatten(0, 1), self.output_projection.weight)
        return logits.unflatten(0, states.shape[:2])


@cache
def _waves(width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The rates and phases of fairseq's sines, then its cosines, and a zero if the width is odd."""
    half = width // 2
    rates = (torch.arange(half) * (-math.log(10000) / (half - 1))).exp()
    phases = torch.tensor([0, math.pi / 2]).repeat_interleave(half)
    return pad(rates.repeat(2), (0, width % 2)).to(device), pad(phases, (0, width % 2)).to(device)


def run_layers(
    stack: Encoder | Decoder,
    x: Tensor,
    packing: Packing,
    context: Context,
    memory: Context | None = None,
    wanted: Wanted | None = None,
    *,
    start: int = 0,
    stop: int | None = None,
) -> Tensor:
    """The layers from ``start`` to ``stop``; or to the end, and then the final norm."""
    running = list(stack.layers)  # those that LayerDrop leaves
    layers = [layer for layer in list(stack.layers.children())[start:stop] if layer in running]
    for layer in layers:
        arguments = x, packing, context, memory, wanted if layer is layers[-1] else None
        if stack.cfg.checkpoint_activations and stack.training:
            x = checkpoint(layer, *arguments, use_reentrant=False)
        else:
            x = layer(*arguments)
    if wanted is not None and not layers:
        x = x[wanted.rows]
    return x if stack.layer_norm is None or stop is not None else stack.layer_norm(x)
