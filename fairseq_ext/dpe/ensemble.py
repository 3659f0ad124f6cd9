"""One or more DPE models, given a batch of sources. Their piece probabilities are averaged."""

from collections.abc import Sequence

import numpy as np
from fairseq import utils
from torch import Tensor

from fairseq_ext.dpe.decoder import DpeModel
from fairseq_ext.lattice import arc_scores
from fairseq_ext.lattice.build import Lattices, build_lattices
from fairseq_ext.lattice.spelling import Spelling
from fairseq_ext.layers.steps import average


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
        """The arcs' log-probabilities for whole sentences."""
        lattices = build_lattices(self.spelling, text)
        lattices = utils.apply_to_sample(lambda x: x.to(self.device), lattices)
        scores = []
        for decoder, memory in zip(self.decoders, self.memories, strict=True):
            hidden, *rest = decoder.loss_inputs(lattices, memory)
            scores.append(arc_scores(hidden / self.temperature, *rest))
        return average(scores), lattices
