"""From words to the batches that models take."""

from collections.abc import Sequence
from typing import Any

import torch
from fairseq.data import BaseWrapperDataset, FairseqDataset
from fairseq.data.data_utils import collate_tokens

from fairseq_ext.annotated.dictionary import AnnotatedDictionary
from fairseq_ext.folder.binary import PAD
from fairseq_ext.morphology.factors import Factors
from fairseq_ext.morphology.words import Word


class SourceEncoder:
    """Turns sentences of words into a model's input."""

    def __init__(
        self, dictionary: AnnotatedDictionary, left_pad: bool, factors: Factors | None = None
    ) -> None:
        self.tokens, self._left_pad, self._factors = dictionary.encode_words, left_pad, factors

    def __call__(self, sentences: list[list[Word]]) -> dict[str, Any]:
        rows = list(map(self.tokens, sentences))
        tokens = collate_tokens(rows, PAD, left_pad=self._left_pad)
        inputs = {"src_tokens": tokens, "src_lengths": torch.tensor(list(map(len, rows)))}
        return inputs | self.factors(sentences, inputs)

    def factors(self, sentences: list[list[Word]], inputs: dict[str, Any]) -> dict[str, Any]:
        """What to add to the sentences' collated tokens."""
        if not self._factors:
            return {}
        width = inputs["src_tokens"].shape[1]
        starts = ((width - inputs["src_lengths"]) * self._left_pad).tolist()
        arrays = self._factors.batch(sentences, starts, width)
        return {"factors": {name: torch.from_numpy(array) for name, array in arrays.items()}}


class WordPairs(BaseWrapperDataset):
    """Pairs with either side's words in place of its pieces. Sizes stay those of the pieces."""

    def __init__(
        self,
        pairs: FairseqDataset,
        words: dict[str, Sequence[list[Word]]],
        source: SourceEncoder,
        target: AnnotatedDictionary,
    ) -> None:
        super().__init__(pairs)
        self._words, self._source = words, source
        self._encoders = {"source": source.tokens, "target": target.encode_words}

    def __getitem__(self, index: int) -> dict[str, Any]:
        words = {side: sentences[index] for side, sentences in self._words.items()}
        encoded = {side: self._encoders[side](own) for side, own in words.items()}
        return self.dataset[index] | encoded | {"words": words.get("source")}

    def collater(self, samples: list[dict]) -> dict[str, Any]:
        if batch := self.dataset.collater(samples):
            words = {sample["id"]: sample["words"] for sample in samples}
            in_order = [words[number] for number in batch["id"].tolist()]
            batch["net_input"] |= self._source.factors(in_order, batch["net_input"])
            batch["annotated"] = True
        return batch

    def num_tokens_vec(self, indices: Any) -> Any:
        return self.dataset.num_tokens_vec(indices)
