"""Beam search and sampling, over whatever symbols a system moves by."""

import math
from collections.abc import Hashable
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from torch import Tensor
from torch.nn.functional import pad

from fairseq_ext.folder.binary import EOS
from fairseq_ext.search.options import SearchOptions

Output = TypeVar("Output", bound=Hashable, covariant=True)


class Moves(Protocol[Output]):
    """The hypotheses in play, one a row: at first one row a sentence, and then ``beam`` of them."""

    @property
    def lengths(self) -> np.ndarray:
        """Each row's length for the length penalty, if its next symbol were the end marker."""

    def log_probs(self) -> Tensor:
        """``[rows, symbols]``, with ``-inf`` for what is not allowed. The loop may overwrite it."""

    def output(self, row: int) -> Output:
        """What the row has written. Equal outputs are one hypothesis."""

    def advance(self, parents: np.ndarray, symbols: np.ndarray, sentences: np.ndarray) -> None:
        """Make row ``i`` the row ``parents[i]`` followed by ``symbols[i]``.

        Only ``sentences``, as positions among those still in play, go on.
        """


class Ended(NamedTuple):
    score: float  # with the length penalty
    gains: np.ndarray  # each step's log-probability


class _Finished(Generic[Output]):
    """One sentence's best finished hypotheses."""

    def __init__(self, options: SearchOptions) -> None:
        self.options = options
        self.best: list[tuple[Output, Ended]] = []

    def add(self, output: Output, ended: Ended) -> None:  # type: ignore[misc]
        self.best.append((output, ended))
        self.best.sort(key=lambda entry: -entry[1].score)
        if not self.options.sampling:
            distinct: dict[Output, Ended] = {}
            for entry in self.best:
                distinct.setdefault(*entry)
            self.best = list(distinct.items())[: self.options.beam]

    @property
    def to_beat(self) -> float:
        """The search goes on while a live hypothesis, scored as it stands, is above this."""
        full = len(self.best) == self.options.beam
        return self.best[self.options.nbest - 1][1].score if full else -math.inf


def search(
    moves: Moves[Output], count: int, options: SearchOptions
) -> list[list[tuple[Output, Ended]]]:
    """Up to ``beam`` hypotheses for each of ``count`` sentences, the best first.

    No decision about a sentence looks at another, so results do not depend on the batch.
    """
    finished = [_Finished[Output](options) for _ in range(count)]
    live, totals, to_beat = np.arange(count), np.zeros((count, 1)), np.full(count, -math.inf)
    propose = _sample if options.sampling else _best
    history = np.zeros((count, 0))  # of each row's gains
    while True:
        log_probs = moves.log_probs().unflatten(0, totals.shape)
        gains, parents, symbols = propose(
            log_probs, totals, options
        )  # each [sentences, candidates]
        candidates = np.take_along_axis(totals, parents, 1) + gains
        parents = parents + np.arange(len(live))[:, None] * totals.shape[1]
        scores = options.normalised(candidates, moves.lengths[parents])

        ends = (symbols == EOS) & (candidates > -math.inf)
        for at in zip(*ends[:, : options.beam].nonzero(), strict=True):
            record = finished[live[at[0]]]
            ended = Ended(scores[at], np.append(history[parents[at]], gains[at]))
            record.add(moves.output(parents[at]), ended)
            to_beat[at[0]] = record.to_beat

        candidates[ends] = scores[ends] = -math.inf
        going = np.flatnonzero(scores.max(1) > to_beat)
        if not len(going):
            break
        kept = going[:, None], np.argsort(ends[going], 1, kind="stable")[:, : options.beam]
        live, totals, to_beat = live[going], candidates[kept], to_beat[going]
        history = np.column_stack([history[parents[kept].ravel()], gains[kept].ravel()])
        moves.advance(parents[kept].ravel(), symbols[kept].ravel(), going)
    return [record.best for record in finished]


def _best(log_probs: Tensor, totals: np.ndarray, options: SearchOptions) -> list[np.ndarray]:
    """The ``2 * beam`` best continuations, so that ``beam`` remain if each row ends."""
    wanted = 2 * options.beam
    gains, symbols = (x.flatten(1).numpy(force=True) for x in _top(log_probs, options.beam + 1))
    parents = np.broadcast_to(np.arange(gains.shape[1]) // (options.beam + 1), gains.shape)
    order = np.argsort(-(np.take_along_axis(totals, parents, 1) + gains), 1, kind="stable")
    return [np.take_along_axis(x, order[:, :wanted], 1) for x in (gains, parents, symbols)]


def _top(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """``topk`` on the last axis, filled up with ``-inf`` where that is shorter than ``k``."""
    size = values.shape[-1]
    top, where = (values if size >= k else pad(values, (0, k - size), value=-math.inf)).topk(k)
    return top, where.clamp(max=size - 1)


def _sample(log_probs: Tensor, totals: np.ndarray, options: SearchOptions) -> list[np.ndarray]:
    """One draw for each of the ``beam`` samples of a sentence."""
    log_probs = log_probs.expand(-1, options.beam, -1)
    probs = log_probs.softmax(2).nan_to_num(1.0)  # a row that has ended may allow nothing
    if options.sampling_topp > 0 or options.sampling_topk > 0:
        ranked, order = probs.sort(2, descending=True)
        if options.sampling_topp > 0:  # as in fairseq, this goes before top-k
            ranked = ranked * (ranked.cumsum(2) - ranked < options.sampling_topp)
        else:
            ranked[:, :, options.sampling_topk :] = 0
        probs = probs.scatter(2, order, ranked)
    drawn = probs.flatten(0, 1).multinomial(1).view(-1, options.beam, 1)
    gains, symbols = (x[:, :, 0].numpy(force=True) for x in (log_probs.gather(2, drawn), drawn))
    return [gains, np.broadcast_to(np.arange(options.beam) % totals.shape[1], gains.shape), symbols]
