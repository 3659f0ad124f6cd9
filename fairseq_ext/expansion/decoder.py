"""The decoder that reads one step's sequence, and predicts for all its placeholders at once."""

from argparse import ArgumentParser, BooleanOptionalAction

import torch
from fairseq.data import Dictionary
from fairseq.models.transformer import Embedding, TransformerConfig
from fairseq.modules import LayerNorm
from torch import Tensor, nn
from torch.nn.functional import cross_entropy as plain_cross_entropy

from fairseq_ext.lattice import cross_entropy
from fairseq_ext.layers.attention import Itself, Regrouped, Source
from fairseq_ext.layers.basic import Linear
from fairseq_ext.layers.layer import Wanted
from fairseq_ext.layers.packing import Packing
from fairseq_ext.layers.stacks import Decoder
from fairseq_ext.trees.grammar import GROUP, Grammar
from fairseq_ext.trees.levels import Levels
from fairseq_ext.trees.nodes import EXPANSION, LABEL, LATER, MOST_LATER, PIECE

_HEAD_POSITIONS = 256  # later heads share the last


class ExpansionDecoder(Decoder):
    """A placeholder is read as its label and its head's piece. It yields a piece, and then, given
    that, an expansion and whether the word goes on.
    """

    def __init__(self, cfg: TransformerConfig, dictionary: Dictionary, table: nn.Embedding) -> None:
        super().__init__(cfg, dictionary, table)
        self.tree_attention = getattr(cfg, "tree_attention", False)
        self.embed_heads = None
        if getattr(cfg, "head_positions", True):
            self.embed_heads = Embedding(_HEAD_POSITIONS, table.embedding_dim, 0)
            nn.init.zeros_(self.embed_heads.weight)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        text = "add an embedding of its head's position to each position (default: yes)"
        parser.add_argument("--head-positions", action=BooleanOptionalAction, help=text)
        text = "let a position attend to its ancestors only (default: no)"
        parser.add_argument("--tree-attention", action=BooleanOptionalAction, help=text)

    def add_grammar(self, grammar: Grammar) -> None:
        width, own = self.output_embed_dim, self.embed_tokens.embedding_dim
        self.embed_labels = Embedding(1 + len(grammar.labels), own, 0)
        self.of_head = Linear(own, own, bias=False)
        inner = self.cfg.decoder.ffn_embed_dim
        self.with_piece = nn.Sequential(Linear(width + own, inner), nn.ReLU(), Linear(inner, width))
        self.expansion_norm, self.later_projection = LayerNorm(width), Linear(width, MOST_LATER + 1)
        counts = torch.from_numpy(grammar.counts).flatten(1).float()
        self.register_buffer("label_counts", counts, persistent=False)
        self.of_expansions = nn.Parameter(torch.zeros(len(counts), width))
        self.of_labels = nn.Parameter(torch.randn(counts.shape[1], width) / width)

    def forward(self, levels: Levels, memory: Source | None, sentences: int) -> Tensor:
        """The states ``[P, D]`` of the placeholders."""
        pieces, labels, positions, heads, slots, source_slots = levels["positions"]
        rows, wanted_slots, _ = levels["placeholders"]
        x = self.embed_tokens(pieces)
        x = x.index_copy(0, rows, self.of_head(x[rows]).to(x.dtype)) + self.embed_labels(labels)
        if self.embed_heads is not None:
            x = x + self.embed_heads(heads.clamp(max=_HEAD_POSITIONS - 1))
        first, last = levels["spans"][2:] if self.tree_attention else levels["spans"][:2]
        columns = torch.arange(first.shape[1], device=x.device)[:, None]
        context = Itself((first[:, None, None] <= columns) & (columns <= last[:, None, None]))
        everywhere, at_placeholders = (
            memory and Regrouped(memory, Packing.of(sentences, width, own))
            for width, own in zip(levels["widths"], (source_slots, wanted_slots), strict=True)
        )
        packing, asking = (
            Packing.of(len(first), len(columns), own) for own in (slots, slots[rows])
        )
        wanted = Wanted(rows, Regrouped(context, asking), at_placeholders)
        return self.decode(x, positions, packing, context, everywhere, wanted)

    def given(self, states: Tensor, pieces: Tensor) -> Tensor:
        """The states from which expansions are predicted, once the pieces are chosen."""
        both = torch.cat([states, self.embed_scale * self.embed_tokens(pieces)], 1)
        return self.expansion_norm(states + self.with_piece(both))

    def expansion_weight(self) -> Tensor:
        """An expansion's own row, plus one for each of its labels, so a rare one has a start."""
        return self.of_expansions + self.label_counts @ self.of_labels

    def losses(self, states: Tensor, nodes: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
        """For each placeholder. Only pieces are smoothed, or sampled trees would run wild."""
        pieces = nodes[:, PIECE].masked_fill(nodes[:, LABEL] == GROUP, -1)
        weight = self.output_projection.weight
        losses, nll = cross_entropy(states, weight, pieces, label_smoothing=smoothing)
        given = self.given(states, nodes[:, PIECE])
        shape, _ = cross_entropy(given, self.expansion_weight(), nodes[:, EXPANSION])
        later = self.later_projection(given).float()
        shape = shape + plain_cross_entropy(later, nodes[:, LATER], reduction="none")
        return losses + shape, nll + shape.detach()
