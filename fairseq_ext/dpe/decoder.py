"""The decoder that reads characters and predicts pieces."""

from argparse import ArgumentParser
from typing import Protocol

from fairseq.data import Dictionary
from fairseq.models.transformer import Embedding, TransformerConfig
from fairseq.modules import PositionalEmbedding
from torch import Tensor, nn

from fairseq_ext.errors import InputError
from fairseq_ext.lattice import lattice_losses
from fairseq_ext.lattice.build import Lattices
from fairseq_ext.lattice.spelling import Spelling
from fairseq_ext.layers.attention import Context, Itself, Memory
from fairseq_ext.layers.packing import Packing
from fairseq_ext.layers.stacks import Decoder

INPUTS = ("piece-aware", "characters")
_CHARACTERS_PER_PIECE = 8  # sizes a learned table of positions; any beyond it share the last


class CharacterDecoder(Decoder):
    def __init__(self, cfg: TransformerConfig, dictionary: Dictionary, table: nn.Embedding) -> None:
        super().__init__(cfg, dictionary, table)
        if (kind := getattr(cfg, "dpe_input", INPUTS[0])) not in INPUTS:
            raise InputError(f"--dpe-input must be one of {', '.join(INPUTS)}; found {kind}")
        alphabet_size = Spelling(dictionary.symbols).alphabet_size
        self.embed_characters = Embedding(alphabet_size, table.embedding_dim, self.padding_idx)
        if kind == "characters":
            self.embed_tokens = None
        if cfg.decoder.learned_pos and not cfg.no_token_positional_embeddings:
            size = _CHARACTERS_PER_PIECE * cfg.max_target_positions
            self.embed_positions = PositionalEmbedding(size, self.embed_dim, self.padding_idx, True)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        parser.add_argument(
            "--dpe-input",
            choices=INPUTS,
            help="piece-aware (the default) adds to each character the longest piece that ends"
            " with it; characters is the paper's input",
        )

    def forward(
        self,
        inputs: Tensor,
        packing: Packing,
        context: Context,
        memory: Context | None,
    ) -> Tensor:
        """The states ``[N, D]`` for packed ``inputs`` from `lattice.build.describe`."""
        characters, pieces, positions = inputs.unbind(1)
        x = self.embed_characters(characters)
        if self.embed_tokens is not None:
            x = x + self.embed_tokens(pieces)
        return self.decode(x, positions, packing, context, memory)

    def loss_inputs(
        self, lattices: Lattices, memory: Memory | None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The four arguments of `lattice_loss` for whole sentences."""
        batch, steps, _ = lattices["arcs"].shape
        packing = Packing(batch, steps, lattices["slots"])
        hidden = packing.spread(self(lattices["inputs"], packing, Itself(), memory))
        return hidden, self.output_projection.weight, lattices["arcs"], lattices["lengths"]

    def losses(
        self, lattices: Lattices, memory: Memory | None, label_smoothing: float
    ) -> tuple[Tensor, Tensor]:
        return lattice_losses(*self.loss_inputs(lattices, memory), label_smoothing=label_smoothing)

    def max_positions(self) -> int:
        """In pieces, as for any other model."""
        return self.max_target_positions


class DpeModel(Protocol):
    """What the criterion, the searches and the segmenter need of a model."""

    decoder: CharacterDecoder

    def encode(self, src_tokens: Tensor | None) -> Memory | None:
        """The source as the decoder attends to it; None if the model has no source."""

    def forward(
        self, src_tokens: Tensor, src_lengths: Tensor, lattices: Lattices, label_smoothing: float
    ) -> tuple[Tensor, Tensor]:
        """Each sentence's loss, with and without label smoothing."""
