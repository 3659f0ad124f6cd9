"""One or more DPE models, given a batch of sources. Their piece probabilities are averaged."""

from collections.abc import Sequence

import numpy as np
from fairseq import utils
from torch import Tensor

from fairseq_ext.dpe.decoder import DpeModel
from fairseq_ext.folder.binary import EOS, PAD
from fairseq_ext.lattice import arc_scores
from fairseq_ext.lattice.build import Lattices, build_lattices, describe
from fairseq_ext.lattice.spelling import Spelling
from fairseq_ext.layers.steps import Steps, average


class Ensemble:
    def __init__(
        self,
        models: Sequence[DpeModel],
        spelling: Spelling,
        src_tokens: Tensor | None,
        temperature: float = 1.0,
    ) -> None:
        self.spelling, self.temperature = spelling, temperature
        self.decoders = [model.decoder for model in models]
        self.device = self.decoders[0].output_projection.weight.device
        source = None if src_tokens is None else src_tokens.to(self.device)
        self.memories = [model.encode(source) for model in models]

    def score(self, text: np.ndarray) -> tuple[Tensor, Lattices]:
        """The arcs' log-probabilities for whole sentences, equally many for each source."""
        lattices = build_lattices(self.spelling, text)
        lattices = utils.apply_to_sample(lambda x: x.to(self.device), lattices)
        scores = []
        for decoder, memory in zip(self.decoders, self.memories, strict=True):
            hidden, *rest = decoder.loss_inputs(lattices, memory)
            scores.append(arc_scores(hidden / self.temperature, *rest))
        return average(scores), lattices


class Prefixes:
    """Texts that grow, one a row, and the distribution of the piece that would start after each.

    Args:
        count: how many sources the ensemble has; each starts with one empty row.
        beam: the most rows that a source will have.
    """

    def __init__(self, ensemble: Ensemble, count: int, beam: int) -> None:
        self._spelling = ensemble.spelling
        self._steps = Steps(ensemble.decoders, ensemble.memories, count, beam, ensemble.temperature)
        self._read = np.full((count, 1), EOS, np.int32)  # the start, then the text
        self._stops = np.ones(count, np.int64)
        self.log_probs = self._predict(np.ones(count, np.int64))  # [rows, V]

    def text(self, row: int) -> bytes:
        """The row's characters, as int32."""
        return self._read[row, 1 : self._stops[row]].tobytes()

    def advance(self, parents: np.ndarray, characters: np.ndarray, sentences: np.ndarray) -> None:
        """As `search.loop.Moves.advance`, by one or more ``characters`` a row, padded."""
        self._steps.reorder(parents, sentences)
        real, starts = characters != PAD, self._stops[parents]
        self._stops = starts + real.sum(1)
        room = max(0, self._stops.max() - self._read.shape[1])
        self._read = np.pad(self._read[parents], ((0, 0), (0, room)), constant_values=PAD)
        rows, offsets = real.nonzero()
        self._read[rows, starts[rows] + offsets] = characters[real]
        self.log_probs = self._predict(real.sum(1))

    def read_pieces(self, parents: np.ndarray, pieces: np.ndarray, sentences: np.ndarray) -> None:
        self.advance(parents, self._spelling.characters[pieces], sentences)

    def _predict(self, counts: np.ndarray) -> Tensor:
        trie, starts = self._spelling.reversed_trie, self._stops - counts
        return self._steps.predict(describe(trie, self._read, starts, self._stops), counts)
