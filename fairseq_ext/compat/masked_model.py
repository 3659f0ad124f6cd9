"""A small bilingual masked language model, scored by sentence retrieval."""

import random
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from fairseq_ext.corpus.text import chunks
from fairseq_ext.folder.binary import BOS, PAD

Pair = tuple[list[int], list[int]]  # a line and its translation, as ids in one joint vocabulary

BATCH = 64  # pairs
HITS_AT = 10
_MAX_PIECES = 256  # of each line
_MASK = BOS  # which no line holds
_MASKED_SHARE = 0.3
_WIDTH = 64
_PEAK_RATE = 1e-2


class MaskedModel(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.pieces = nn.Embedding(vocabulary, _WIDTH)
        self.positions = nn.Embedding(_MAX_PIECES, _WIDTH)
        self.bias = nn.Parameter(torch.zeros(vocabulary))
        for table in (self.pieces, self.positions):
            nn.init.normal_(table.weight, std=0.05)
        layer = nn.TransformerEncoderLayer(
            _WIDTH, 4, 2 * _WIDTH, dropout=0.0, batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(
            layer, 2, nn.LayerNorm(_WIDTH), enable_nested_tensor=False
        )

    def forward(self, *sides: Tensor) -> Tensor:
        """States [B, T1 + T2, D] of sides [B, T1] and [B, T2]; each counts positions from 0."""
        inputs = [self.pieces(ids) + self.positions.weight[: ids.shape[1]] for ids in sides]
        return self.encoder(torch.cat(inputs, 1), src_key_padding_mask=torch.cat(sides, 1) == PAD)

    def loss(self, sides: list[Tensor]) -> Tensor:
        masks = [(torch.rand(ids.shape) < _MASKED_SHARE) & (ids != PAD) for ids in sides]
        states = self(*map(Tensor.masked_fill, sides, masks, [_MASK] * len(sides)))
        masked = torch.cat(masks, 1)
        logits = functional.linear(states[masked], self.pieces.weight, self.bias)
        return functional.cross_entropy(logits, torch.cat(sides, 1)[masked], reduction="sum")

    @torch.no_grad()
    def pooled(self, ids: Tensor) -> Tensor:
        """The mean state [B, D] of each line, read without its translation."""
        real = (ids != PAD).unsqueeze(2)
        return (self(ids) * real).sum(1) / real.sum(1)


def train_and_score(
    train: list[Pair], held_out: list[Pair], *, size: int, steps: int, seed: int
) -> float:
    """Learn from lines beside their translations, and return `hits` on the held-out ones."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model = MaskedModel(size)
        optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
        for step, batch in zip(range(steps), _batches(train, random.Random(seed)), strict=False):
            optimizer.param_groups[0]["lr"] = (
                _PEAK_RATE * min(10 * (step + 1), steps - step) / steps
            )
            optimizer.zero_grad()
            model.loss(_padded(batch)).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
    pooled = [list(map(model.pooled, _padded(batch))) for batch in chunks(held_out, BATCH)]
    return hits(*map(torch.cat, zip(*pooled, strict=True)))


def hits(first: Tensor, second: Tensor) -> float:
    """The share of rows with their counterpart among the ten nearest, in both directions.

    Nearness is the cosine, once each language's mean is taken away. Ties count against.
    """
    first, second = (functional.normalize(side - side.mean(0)) for side in (first, second))
    cosines = first @ second.T
    ranks = [(table >= table.diagonal()).sum(0) for table in (cosines, cosines.T)]
    return (torch.cat(ranks) <= HITS_AT).double().mean().item()


def _batches(pairs: list[Pair], rng: random.Random) -> Iterator[list[Pair]]:
    """Epoch after epoch, with pairs of like length together."""
    while True:
        ordered = sorted(pairs, key=lambda pair: (max(map(len, pair)), rng.random()))
        batches = list(chunks(ordered, BATCH))
        yield from rng.sample(batches, len(batches))


def _padded(batch: Sequence[Pair]) -> list[Tensor]:
    return [
        pad_sequence([torch.tensor(ids[:_MAX_PIECES]) for ids in side], True, PAD)
        for side in zip(*batch, strict=True)
    ]
