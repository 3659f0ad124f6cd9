"""The host's side of a search: the hypotheses that have ended, and when a sentence is done."""

import math
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from fairseq_ext.folder.binary import EOS
from fairseq_ext.search.options import SearchOptions

Output = TypeVar("Output", bound=Hashable)


class Ended(NamedTuple):
    score: float  # with the length penalty
    gains: np.ndarray  # each step's log-probability


class Ledger(Generic[Output]):
    def __init__(
        self, count: int, options: SearchOptions, output: Callable[[int, np.ndarray], Output]
    ) -> None:
        self._options, self._output = options, output
        self._best: list[list[tuple[Output, Ended]]] = [[] for _ in range(count)]
        # A sentence goes on while a live hypothesis, scored as it stands, is above its bar.
        self._live, self._bars = np.arange(count), np.full(count, -math.inf)
        self._history = np.zeros((count, 2, 0))  # each row's gains and symbols

    def results(self) -> list[list[tuple[Output, Ended]]]:
        return self._best

    def enter(self, steps: list[np.ndarray], lengths: list[np.ndarray]) -> np.ndarray:
        """Take in the steps that `loop.search` has made; which of its sentences go on."""
        beam, going = self._options.beam, np.ones(len(self._live), bool)
        for step, own_lengths in zip(steps, lengths, strict=True):
            gains, candidates, (parents, symbols, order) = *step[:2], step[2:].astype(np.int64)
            scores = self._options.normalised(candidates, own_lengths[parents])
            ends = (symbols == EOS) & (candidates > -math.inf) & going[:, None]
            for at in zip(*ends[:, :beam].nonzero(), strict=True):
                earlier, written = self._history[parents[at]]
                ended = Ended(scores[at], np.append(earlier, gains[at]))
                self._add(at[0], self._output(parents[at], written.astype(np.int32)), ended)
            going &= scores.max(1, initial=-math.inf, where=~ends) > self._bars
            kept = np.arange(len(going))[:, None], order[:, :beam]
            latest = np.stack([gains[kept], symbols[kept]], 2).reshape(-1, 2, 1)
            self._history = np.concatenate([self._history[parents[kept].ravel()], latest], 2)
        self._live, self._bars = self._live[going], self._bars[going]
        self._history = self._history[going.repeat(beam)]
        return np.flatnonzero(going)

    def _add(self, place: int, output: Output, ended: Ended) -> None:
        options, best = self._options, self._best[self._live[place]]
        best.append((output, ended))
        best.sort(key=lambda entry: -entry[1].score)
        if not options.sampling:
            distinct: dict[Output, Ended] = {}
            for entry in best:
                distinct.setdefault(*entry)
            best[:] = list(distinct.items())[: options.beam]
        if len(best) == options.beam:
            self._bars[place] = best[options.nbest - 1][1].score
