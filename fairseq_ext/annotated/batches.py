"""From words to the batches that models take."""

from typing import Any

import torch
from fairseq.data import BaseWrapperDataset, FairseqDataset
from fairseq.data.data_utils import collate_tokens

from fairseq_ext.annotated.dictionary import AnnotatedDictionary
from fairseq_ext.annotated.stored import StoredWords
from fairseq_ext.folder.binary import PAD
from fairseq_ext.morphology.factors import Factors
from fairseq_ext.morphology.words import Word


class WithWords(BaseWrapperDataset):
    """Gives each batch the model's input for its stored words."""

    def __init__(self, pairs: FairseqDataset, words: Any, encode: "SourceEncoder") -> None:
        super().__init__(pairs)
        self._words, self._encode = words, encode

    def collater(self, samples: list[dict]) -> dict[str, Any]:
        if batch := self.dataset.collater(samples):
            batch["net_input"] |= self._encode([self._words[i] for i in batch["id"].tolist()])
            batch["annotated"] = True
        return batch

    def num_tokens_vec(self, indices: Any) -> Any:
        return self.dataset.num_tokens_vec(indices)


class SourceEncoder:
    """Turns sentences of words into a model's input."""

    def __init__(
        self, dictionary: AnnotatedDictionary, left_pad: bool, factors: Factors | None = None
    ) -> None:
        self._dictionary, self._left_pad, self._factors = dictionary, left_pad, factors

    def __call__(self, sentences: list[list[Word]]) -> dict[str, Any]:
        rows = list(map(self._dictionary.encode_words, sentences))
        tokens = collate_tokens(rows, PAD, left_pad=self._left_pad)
        inputs = {"src_tokens": tokens, "src_lengths": torch.tensor(list(map(len, rows)))}
        if self._factors:
            starts = [(tokens.shape[1] - len(row)) * self._left_pad for row in rows]
            arrays = self._factors.batch(sentences, starts, tokens.shape[1])
            inputs["factors"] = {name: torch.from_numpy(array) for name, array in arrays.items()}
        return inputs


class Encoded:
    """A side in its linguistic symbols. Its sizes stay those of its pieces."""

    def __init__(self, words: StoredWords, dictionary: AnnotatedDictionary) -> None:
        self._words, self._dictionary = words, dictionary

    def __len__(self) -> int:
        return len(self._words)

    def __getitem__(self, index: int) -> torch.Tensor:
        return self._dictionary.encode_words(self._words[index])
