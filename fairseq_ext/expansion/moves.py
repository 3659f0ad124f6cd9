"""The search's moves: each expands all the placeholders of a hypothesis."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.expansion.choices import Chooser
from fairseq_ext.expansion.ensemble import Ensemble
from fairseq_ext.expansion.lengths import LengthPrior
from fairseq_ext.folder.binary import EOS
from fairseq_ext.search.options import SearchOptions
from fairseq_ext.trees.grammar import Grammar
from fairseq_ext.trees.growth import best_combinations, grow
from fairseq_ext.trees.levels import build_levels
from fairseq_ext.trees.nodes import COLUMNS, DEPTH, LABEL, NOTHING, PIECE, Forest

GAIN = COLUMNS  # a further column: the bits of each node's log-probability, in float32
_FIRST = EOS + 1  # the symbol of a row's best combination of choices
_MARGIN = 2.5  # nats behind the best; a hypothesis further back is not worth its time


@dataclass(frozen=True)
class Grown:
    """Trees with the same text are one hypothesis."""

    text: bytes
    table: np.ndarray = field(compare=False)


class Searches(NamedTuple):
    """For each search, and then for each of its rows. A sentence's samples are searches apart."""

    owners: np.ndarray  # the sentence
    limits: np.ndarray  # the most pieces
    prior: LengthPrior


class TreeMoves:
    """`search.loop.Moves`. A row with no placeholder left can only end, and a dead one is empty."""

    stride = 1

    def __init__(
        self,
        grammar: Grammar,
        ensemble: Ensemble,
        choose: Chooser,
        start: np.ndarray,
        searches: Searches,
        options: SearchOptions,
    ) -> None:
        self._grammar, self._ensemble, self._choose = grammar, ensemble, choose
        (self._owners, self._limits, self._prior), self._depth = searches, 0
        self._forest = Forest.of([np.pad(start, ((0, 0), (0, 1)))] * len(self._owners))
        self._beam, self._margin = options.beam, _MARGIN if options.nbest == 1 else np.inf
        self._totals, self._best = np.zeros(len(self._owners)), np.full(len(self._owners), -np.inf)

    def log_probs(self) -> Tensor:
        (nodes, offsets), rows = self._forest, len(self._owners)
        tables = np.arange(rows).repeat(np.diff(offsets))
        self._open = np.flatnonzero(nodes[:, DEPTH] == self._depth)
        counts = np.bincount(tables[self._open], minlength=rows)
        self.lengths = np.bincount(tables[nodes[:, PIECE] != NOTHING], minlength=rows)
        self._gains = np.full((rows, _FIRST + self._beam), -np.inf)
        self._gains[(self.lengths > 0) & (counts == 0), EOS] = 0
        if len(self._open):
            self._gains[:, _FIRST:] = self._combinations(tables[self._open], counts)
        return torch.from_numpy(self._gains)

    def _combinations(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The gains of each row's best few; ``rows`` are those of the placeholders."""
        sizes, worth = self.lengths, self._prior.worth
        # A row's spare pieces are shared out, so that its placeholders can choose apart.
        ranks = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        room = ((self._limits - sizes)[rows] + ranks) // counts[rows]
        so_far = worth(sizes)
        each = worth(sizes + 1) - so_far
        levels = build_levels(self._forest, self._owners, self._ensemble.count, self._depth)
        labels = self._forest.nodes[self._open, LABEL]
        self._columns, ranking, added = self._choose(
            self._ensemble, levels, labels, room, each[rows]
        )
        self._log_probs = (ranking - each[rows, None] * added).astype(np.float32)
        sums, self._picks = best_combinations(ranking, counts, self._beam)
        longer = np.zeros((len(counts), self._beam))
        np.add.at(longer, rows, np.take_along_axis(added, self._picks, 1))
        return sums + (worth(sizes + longer.T) - so_far - each * longer.T).T

    def output(self, row: int, symbols: np.ndarray) -> Grown:
        table = self._forest.table(row)
        return Grown(table[table[:, PIECE] != NOTHING, PIECE].tobytes(), table)

    def advance(self, tables: Tensor, combinations: Tensor, sentences: np.ndarray) -> None:
        parents, symbols = tables.numpy(), combinations.numpy()
        totals = self._totals[:, None] + self._gains
        self._best = np.maximum(self._best, totals[:, EOS].reshape(len(self._best), -1).max(1))
        self._best = self._best[sentences]  # of the hypotheses that have ended
        totals = np.where(symbols < _FIRST, -np.inf, totals[parents, symbols]).reshape(
            -1, self._beam
        )
        totals[totals < np.maximum(totals.max(1), self._best)[:, None] - self._margin] = -np.inf
        self._totals, self._limits = totals.ravel(), self._limits[parents]
        self._prior = self._prior.select(parents)
        kept, self._owners = np.unique(self._owners[parents], return_inverse=True)
        self._ensemble.select(kept)

        nodes, offsets = self._forest
        sizes = np.diff(offsets)[parents] * (self._totals > -np.inf)
        ends, rows = sizes.cumsum(), np.arange(len(parents)).repeat(sizes)
        origins = np.arange(len(rows)) + (offsets[parents] - ends + sizes)[rows]
        nodes = nodes[origins]
        chosen = np.flatnonzero(nodes[:, DEPTH] == self._depth)
        which = self._open.searchsorted(origins[chosen])
        picks = which, self._picks[which, symbols[rows[chosen]] - _FIRST]
        nodes[chosen, PIECE:GAIN] = self._columns[picks]
        nodes[chosen, GAIN] = self._log_probs[picks].view(np.int32)
        self._forest = grow(self._grammar, Forest(nodes, np.append(0, ends)), self._depth)
        self._depth += 1
