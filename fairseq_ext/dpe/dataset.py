"""Batches with lattices."""

from typing import Any

import numpy as np
from fairseq.data import BaseWrapperDataset, FairseqDataset

from fairseq_ext.lattice.build import build_lattices
from fairseq_ext.lattice.spelling import Spelling


class LatticeDataset(BaseWrapperDataset):
    """Adds the target's lattices to a stock dataset's batches, which stay sized in pieces."""

    def __init__(self, dataset: FairseqDataset, spelling: Spelling) -> None:
        super().__init__(dataset)
        self.spelling = spelling

    def collater(self, samples: list[dict]) -> dict[str, Any]:
        batch = self.dataset.collater(samples)
        if batch and batch["target"] is not None:
            text = self.spelling.spell(batch["target"].numpy())
            batch["net_input"]["lattices"] = build_lattices(self.spelling, text)
            batch["net_input"].pop("prev_output_tokens", None)
        return batch

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return self.dataset.num_tokens_vec(indices)
