"""Multi-head attention, over a batch's own positions, a cache or an encoder's output."""

import math
from contextlib import nullcontext
from typing import NamedTuple, Protocol

from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from fairseq_ext.errors import InputError
from fairseq_ext.layers.basic import Linear
from fairseq_ext.layers.packing import Packing

# Not cuDNN, which builds a plan for each new shape, as nearly every batch and step has.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Keys(NamedTuple):
    """What queries attend to."""

    keys: Tensor  # [B, S, D]
    values: Tensor  # [B, S, D]
    mask: Tensor | None  # broadcasts to [B, 1, T, S], True where visible; None means causal


class Context(Protocol):
    def keys_for(self, attention: "Attention", x: Tensor, packing: Packing) -> Keys:
        """What the packed states ``x`` attend to in this module."""


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float, key_width: int) -> None:
        super().__init__()
        if width % heads:
            raise InputError(
                f"a width of {width} can't be shared out among {heads} attention heads"
            )
        self.heads, self.dropout = heads, dropout
        self.k_proj, self.v_proj = Linear(key_width, width), Linear(key_width, width)
        self.q_proj, self.out_proj = Linear(width, width), Linear(width, width)
        for projection in (self.k_proj, self.v_proj, self.q_proj):
            nn.init.xavier_uniform_(projection.weight, math.sqrt(0.5) if key_width == width else 1)
        nn.init.xavier_uniform_(self.out_proj.weight)
        nn.init.zeros_(self.out_proj.bias)

    def forward(self, x: Tensor, packing: Packing, context: Context) -> Tensor:
        keys, values, mask = context.keys_for(self, x, packing)
        # Where several rows share their keys, as a beam's do, they attend as one longer row.
        queries = packing.spread(self.q_proj(x)).view(len(keys), -1, x.shape[1])
        with sdpa_kernel(_KERNELS) if x.is_cuda else nullcontext():
            mixed = scaled_dot_product_attention(
                self._by_head(queries),
                self._by_head(keys),
                self._by_head(values),
                attn_mask=mask,
                dropout_p=self.dropout if self.training else 0.0,
                is_causal=mask is None,
            )
        return self.out_proj(packing.pack(mixed.transpose(1, 2)))

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


class Itself(NamedTuple):
    """Self-attention over a whole batch, causal unless a mask is given."""

    mask: Tensor | None = None

    def keys_for(self, attention: Attention, x: Tensor, packing: Packing) -> Keys:
        keys, values = attention.k_proj(x), attention.v_proj(x)
        return Keys(packing.spread(keys), packing.spread(values), self.mask)


class Memory:
    """An encoder's output. Each layer's keys are computed once a sentence, whatever the beam."""

    def __init__(self, states: Tensor, visible: Tensor) -> None:
        self.states, self.visible = states, visible  # [B, S, D] and [B, S]
        self._keys: dict[Attention, Keys] = {}

    def keys_for(self, attention: Attention, x: Tensor, packing: Packing) -> Keys:
        if attention in self._keys:
            return self._keys[attention]
        whole = Itself(self.visible[:, None, None])
        keys = whole.keys_for(attention, self.states.flatten(0, 1), Packing(*self.visible.shape))
        if not attention.training:
            self._keys[attention] = keys
        return keys

    def select(self, sentences: Tensor) -> "Memory":
        """The memory of some of the sentences."""
        memory = Memory(self.states[sentences], self.visible[sentences])
        for attention, (keys, values, _) in self._keys.items():
            mask = memory.visible[:, None, None]
            memory._keys[attention] = Keys(keys[sentences], values[sentences], mask)
        return memory
