"""The encoder that runs on subwords and then on words, and what the decoder sees of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from fairseq.data import Dictionary
from fairseq.models.transformer import TransformerConfig
from fairseq.modules import LayerNorm
from torch import Tensor, nn

from fairseq_ext.folder.binary import PAD
from fairseq_ext.layers.attention import Attention, Itself, Keys, Memory
from fairseq_ext.layers.packing import Packing
from fairseq_ext.layers.stacks import Encoder, run_layers
from fairseq_ext.words.combiners import COMBINERS
from fairseq_ext.words.grouping import Marks, Words, group


class TwoLevels(NamedTuple):
    """A `layers.attention.Source`: the ``copying`` modules see subwords, and the others words."""

    words: Memory
    subwords: Memory
    copying: set[Attention]

    def keys_for(self, attention: Attention, x: Tensor, packing: Packing) -> Keys:
        level = self.subwords if attention in self.copying else self.words
        return level.keys_for(attention, x, packing)

    def select(self, sentences: Tensor) -> "TwoLevels":
        return TwoLevels(
            self.words.select(sentences), self.subwords.select(sentences), self.copying
        )


class WordEncoder(Encoder):
    def __init__(self, cfg: TransformerConfig, dictionary: Dictionary, table: nn.Embedding) -> None:
        super().__init__(cfg, dictionary, table)
        self.marks = Marks(dictionary.symbols)
        self.combiner = COMBINERS[cfg.word_combiner](table.embedding_dim)
        normalised = cfg.encoder.normalize_before and cfg.subword_decoder_layers > 0
        self.subword_norm = (LayerNorm if normalised else nn.Identity)(table.embedding_dim)

    def find_words(self, tokens: Tensor, first: Tensor | None) -> Words:
        """By the marks, and at the edges of annotated words. This is the one host sync.

        Args:
            first: ``[B, S]``, where each piece's annotated word starts, or -1.
        """
        ids, *rest = torch.stack([tokens] if first is None else [tokens, first]).cpu().numpy()
        starts = self.marks.starts(ids)
        for edges in rest:
            starts &= edges < 0
            starts |= np.diff(edges, prepend=-1) != 0
        return group(starts & (ids != PAD), ids != PAD, tokens.device)

    def combine(self, tokens: Tensor, words: Words) -> tuple[Tensor, Tensor]:
        """The states of the subwords ``[B * S, D]``, and the words that they make ``[W, D]``."""
        x, _ = self.forward_embedding(tokens)
        context, layers = Itself((tokens != PAD)[:, None, None]), self.cfg.subword_encoder_layers
        x = run_layers(self, x.flatten(0, 1), Packing(*tokens.shape), context, stop=layers)
        return x, self.combiner(x.index_select(0, words.pieces), words).to(x.dtype)

    def both_levels(
        self, tokens: Tensor, words: Words, add_features: Callable[[Tensor], Tensor] | None
    ) -> tuple[Memory, Memory]:
        """The memories of the words and of the subwords."""
        subwords, x = self.combine(tokens, words)
        if add_features:
            x = self.embed_scale * add_features(x / self.embed_scale)
        packing = Packing(len(tokens), words.visible.shape[1], words.slots)
        context = Itself(words.visible[:, None, None])
        x = run_layers(self, x, packing, context, start=self.cfg.subword_encoder_layers)
        subwords = self.subword_norm(subwords).unflatten(0, tokens.shape)
        return Memory(packing.spread(x), words.visible), Memory(subwords, tokens != PAD)
