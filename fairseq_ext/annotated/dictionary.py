"""A dictionary that prints linguistic symbols as text, and takes raw lines without losing any."""

from typing import Any

import sentencepiece as spm
import torch
from fairseq.data import Dictionary, data_utils

from fairseq_ext.corpus.text import normalise
from fairseq_ext.folder.binary import EOS, UNK
from fairseq_ext.morphology.vocabularies import LinguisticVocabulary, parse
from fairseq_ext.morphology.words import MARK, Word
from fairseq_ext.segmentation.text import join_pieces


class AnnotatedDictionary(Dictionary):
    """A folder's pieces, as many as ``pieces`` says, then any linguistic symbols.

    The stock commands take their dictionaries before they load a checkpoint, which says what the
    vocabulary is, so it is changed in place.
    """

    vocabulary: LinguisticVocabulary | None = None
    subwords: spm.SentencePieceProcessor | None = None  # set on the source side

    @classmethod
    def load(cls, path: Any) -> "AnnotatedDictionary":
        dictionary = super().load(path)
        dictionary.pieces = len(dictionary)
        return dictionary

    def extend(self, symbols: list[str]) -> None:
        """Make these the symbols beyond the folder's pieces."""
        for symbol in self.symbols[self.pieces :]:
            del self.indices[symbol]
        del self.symbols[self.pieces :], self.count[self.pieces :]
        for symbol in symbols:
            self.add_symbol(symbol)

    def encode_words(self, words: list[Word]) -> torch.Tensor:
        ids: list[int] = []
        for analysis, pieces in words:
            symbols = self.vocabulary and self.vocabulary.spell(analysis)
            ids += map(self.indices.__getitem__, symbols) if symbols else pieces
        return torch.tensor([*ids, EOS])

    def encode_line(self, line: str, *args: Any, **kwargs: Any) -> torch.Tensor:
        """A source line, raw or in pieces, as pieces.

        An unknown piece gets a new id, so that the annotator still sees the whole text.
        """
        if self.subwords is None:
            return super().encode_line(line, *args, **kwargs)
        text = normalise(join_pieces(line, MARK) if line.startswith(MARK) else line)
        ids = [
            self.indices.get(p) or self.add_symbol(p)
            for p in self.subwords.encode(text, out_type=str)
        ]
        return torch.tensor([*(UNK if number < UNK else number for number in ids), EOS])

    def string(self, tensor: Any, bpe_symbol: str | None = None, *args: Any, **kwargs: Any) -> str:
        """As pieces, whatever the symbols were, so that post-processing gives the plain text."""
        if torch.is_tensor(tensor) and tensor.dim() == 2:
            return super().string(tensor, bpe_symbol, *args, **kwargs)
        separator, kwargs["separator"] = kwargs.get("separator", " "), "\n"
        symbols = super().string(tensor, None, *args, **kwargs).split("\n")
        pieces = (
            self.vocabulary.to_pieces(symbols)
            if self.vocabulary
            else (parse(s)[0] for s in symbols)
        )
        return data_utils.post_process(separator.join(filter(None, pieces)), bpe_symbol)
