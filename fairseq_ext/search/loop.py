"""Beam search and sampling, over whatever symbols a system moves by.

Which rows go on never depends on which hypotheses have ended, so the device may run some steps
ahead of the `Ledger` that keeps those on the host.
"""

from collections.abc import Hashable
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.folder.binary import EOS
from fairseq_ext.search.ledger import Ended, Ledger
from fairseq_ext.search.options import SearchOptions
from fairseq_ext.search.picking import draw, top

Output = TypeVar("Output", bound=Hashable, covariant=True)


class Moves(Protocol[Output]):
    """The hypotheses in play, one a row: at first one row a sentence, and then ``beam`` of them."""

    @property
    def stride(self) -> int:
        """The steps between host syncs. With more than 1, `output` may only use its symbols."""

    @property
    def lengths(self) -> np.ndarray:
        """Each row's length for the length penalty, if its next symbol were the end marker."""

    def log_probs(self) -> Tensor:
        """``[rows, symbols]``, with ``-inf`` for what is not allowed. The loop may overwrite it."""

    def output(self, row: int, symbols: np.ndarray) -> Output:
        """What the row has written by these symbols. Equal outputs are one hypothesis."""

    def advance(self, parents: Tensor, symbols: Tensor, sentences: np.ndarray) -> None:
        """Make row ``i`` the row ``parents[i]`` followed by ``symbols[i]``.

        Only ``sentences``, as positions among those still in play, go on.
        """


def search(
    moves: Moves[Output], count: int, options: SearchOptions
) -> list[list[tuple[Output, Ended]]]:
    """Up to ``beam`` hypotheses for each of ``count`` sentences, the best first.

    No decision about a sentence looks at another, so results do not depend on the batch.
    """
    ledger, propose = Ledger(count, options, moves.output), _sample if options.sampling else _best
    log_probs, steps, lengths = moves.log_probs(), [], []
    totals = torch.zeros(count, 1, dtype=torch.float64, device=log_probs.device)
    while True:
        # Each is [sentences, candidates].
        gains, parents, symbols = propose(log_probs.unflatten(0, totals.shape), totals, options)
        candidates, ends = totals.gather(1, parents) + gains, symbols == EOS
        firsts = torch.arange(0, totals.numel(), totals.shape[1], device=totals.device)
        parents, order = parents + firsts[:, None], ends.byte().argsort(dim=1, stable=True)
        steps.append(torch.stack([gains, candidates, parents, symbols, order]))
        lengths.append(moves.lengths)
        kept, going = order[:, : options.beam], np.arange(len(totals))
        totals = candidates.masked_fill(ends, -torch.inf).gather(1, kept)
        parents, symbols = parents.gather(1, kept), symbols.gather(1, kept)
        if len(steps) == moves.stride:
            going = ledger.enter([step.numpy(force=True) for step in steps], lengths)
            if not len(going):
                return ledger.results()
            steps, lengths = [], []
            if len(going) < len(totals):
                left = torch.from_numpy(going).to(totals.device)
                totals, parents, symbols = totals[left], parents[left], symbols[left]
        moves.advance(parents.flatten(), symbols.flatten(), going)
        log_probs = moves.log_probs()


def _best(log_probs: Tensor, totals: Tensor, options: SearchOptions) -> tuple[Tensor, ...]:
    """The ``2 * beam`` best continuations, so that ``beam`` remain if each row ends."""
    gains, symbols = top(log_probs, options.beam + 1)
    order = (totals[:, :, None] + gains).flatten(1).argsort(dim=1, descending=True, stable=True)
    order = order[:, : 2 * options.beam]
    gains, symbols = (x.flatten(1).gather(1, order) for x in (gains, symbols))
    return gains, order // (options.beam + 1), symbols


def _sample(log_probs: Tensor, totals: Tensor, options: SearchOptions) -> tuple[Tensor, ...]:
    """One draw for each of the ``beam`` samples of a sentence."""
    gains, symbols = (x[:, :, 0] for x in draw(log_probs.expand(-1, options.beam, -1), options))
    parents = torch.arange(options.beam, device=gains.device) % totals.shape[1]
    return gains, parents.expand_as(gains), symbols
