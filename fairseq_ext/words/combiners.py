"""The ways of making one vector of a word's pieces.

Each takes the states ``[N, D]`` of `Words.pieces`, and gives the words ``[W, D]`` by rank. The two
that read pieces in order take one step a round, for all words at once, so the work is ``O(N)``.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from fairseq_ext.layers.basic import Linear
from fairseq_ext.words.grouping import Words

_LARGEST = 1e4  # a fold may grow with each piece, and must stay finite in float16


class Sum(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, x: Tensor, words: Words) -> Tensor:
        return _add_up(x, words)


class Mean(Sum):
    def forward(self, x: Tensor, words: Words) -> Tensor:
        return _add_up(x, words) / words.sizes[:, None]


class Attention(nn.Module):
    """A mean in which each unit weighs the pieces by a learned score of its own."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = Linear(width, width, bias=False)
        nn.init.zeros_(self.score.weight)

    def forward(self, x: Tensor, words: Words) -> Tensor:
        scores = self.score(x).to(torch.promote_types(x.dtype, torch.float32))
        index = words.ranks[:, None].expand_as(x)
        top = scores.detach()[: len(words.sizes)].scatter_reduce(0, index, scores.detach(), "amax")
        weights = (scores - top[words.ranks]).exp()
        return (_add_up(weights * x, words) / _add_up(weights, words)).to(x.dtype)


class Gru(nn.Module):
    """The paper's: a GRU's state after the word's last piece, with ``nn.GRU``'s equations."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_piece, self.of_state = Linear(width, 3 * width), Linear(width, 3 * width)

    def forward(self, x: Tensor, words: Words) -> Tensor:
        first, *later = _by_round(self.of_piece(x), words.rounds)
        state = _gated(first, self.of_state.bias[None], x.new_zeros(()))
        return _fold(state, later, lambda state, piece: _gated(piece, self.of_state(state), state))


class Caoss(nn.Module):
    """The word so far, ``u``, modifies its next piece, ``v``: together they are ``M u + H v``."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.modifier, self.head = Linear(width, width, False), Linear(width, width, False)
        for role in (self.modifier, self.head):
            role.weight.data = torch.eye(width) / 2

    def forward(self, x: Tensor, words: Words) -> Tensor:
        count = words.rounds[0]
        _, *heads = _by_round(self.head(x[count:]), [0, *words.rounds[1:]])
        return _fold(
            x[:count], heads, lambda u, v: (self.modifier(u) + v).clamp(-_LARGEST, _LARGEST)
        )


COMBINERS = {"gru": Gru, "sum": Sum, "mean": Mean, "attention": Attention, "caoss": Caoss}


def _add_up(x: Tensor, words: Words) -> Tensor:
    count = words.rounds[0]
    return x[:count].index_add(0, words.ranks[count:], x[count:])


def _by_round(x: Tensor, rounds: list[int]) -> tuple[Tensor, ...]:
    """At least two, if only an empty one, since several ranks need every parameter used."""
    return x.split(rounds if len(rounds) > 1 else [*rounds, 0])


def _fold(state: Tensor, rounds: list[Tensor], step: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    ended = []
    for pieces in rounds:
        going, done = state.split([len(pieces), len(state) - len(pieces)])
        ended.append(done)
        state = step(going, pieces)
    return torch.cat([state, *reversed(ended)])


def _gated(of_piece: Tensor, of_state: Tensor, state: Tensor) -> Tensor:
    sizes = [2 * of_piece.shape[1] // 3, of_piece.shape[1] // 3]
    (gates, new), (state_gates, old) = of_piece.split(sizes, 1), of_state.split(sizes, 1)
    reset, keep = (gates + state_gates).sigmoid().chunk(2, 1)
    new = torch.addcmul(new, reset, old).tanh()
    return torch.addcmul(new, keep, state - new)
