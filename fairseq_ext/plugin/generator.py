"""Translating with a model whose decoder reads and writes pieces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from fairseq_ext.folder.binary import BOS, EOS, PAD
from fairseq_ext.layers.steps import Steps
from fairseq_ext.search.loop import search
from fairseq_ext.search.options import SearchOptions, warn_of_cuts
from fairseq_ext.search.pieces import PieceMoves


class _Reader:
    """A `search.pieces.PieceReader` for `layers.stacks.PieceDecoder`s."""

    def __init__(self, steps: Steps, count: int) -> None:
        self._steps, self._read = steps, np.full((count, 1), EOS, np.int32)
        self._predict()

    def text(self, row: int) -> bytes:
        return self._read[row, 1:].tobytes()

    def read_pieces(self, parents: np.ndarray, pieces: np.ndarray, sentences: np.ndarray) -> None:
        self._steps.reorder(parents, sentences)
        self._read = np.column_stack([self._read[parents], pieces.astype(np.int32)])
        self._predict()

    def _predict(self) -> None:
        rows, length = self._read.shape
        inputs = np.column_stack([self._read[:, -1], np.full(rows, length - 1)])
        self.log_probs = self._steps.predict(inputs, np.ones(rows, np.int64))


class PieceGenerator:
    eos = EOS

    def __init__(self, options: SearchOptions) -> None:
        self.options = options

    @torch.no_grad()
    def generate(self, models: Sequence[Any], sample: dict[str, Any], **_: Any) -> list[list[dict]]:
        options, source = self.options, sample["net_input"]
        decoders, count = [model.decoder for model in models], len(source["src_tokens"])
        memories = [model.encode(**source) for model in models]
        reader = _Reader(Steps(decoders, memories, count, options.beam, options.temperature), count)
        positions = min(decoder.max_positions() for decoder in decoders)
        limits = options.limits(source["src_lengths"].cpu().numpy(), positions)
        found = search(PieceMoves(reader, np.array([BOS, PAD]), limits, options), count, options)
        results = [
            [
                {
                    "tokens": torch.from_numpy(np.append(np.frombuffer(text, np.int32), EOS)),
                    "score": torch.tensor(ended.score),
                    "positional_scores": torch.tensor(ended.gains),
                    "steps": len(ended.gains),
                    "alignment": None,
                    "attention": None,
                }
                for text, ended in best
            ]
            for best in found
        ]
        warn_of_cuts(results, limits)
        return results
