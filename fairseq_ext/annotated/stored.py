"""The words of a prepared folder."""

from pathlib import Path
from typing import Any

from fairseq.data import ConcatDataset
from fairseq.data.indexed_dataset import MMapIndexedDataset

from fairseq_ext.errors import InputError
from fairseq_ext.folder.manifest import WORDS_SUFFIX
from fairseq_ext.morphology.lexicon import Lexicon, with_pieces
from fairseq_ext.morphology.words import PLAIN, Word
from fairseq_ext.plugin.stored import find_parts


class StoredWords:
    """One side of one set, as lists of words. The end marker is not among them."""

    def __init__(self, pieces: Any, numbers: Any, lexicon: Lexicon) -> None:
        self.pieces, self._numbers, self._lexicon = pieces, numbers, lexicon

    @classmethod
    def open(
        cls, folder: Path, split: str, language: str, pieces: Any, lexicon: Lexicon, combine: bool
    ) -> "StoredWords":
        stems = [
            str(folder / side.stem) + WORDS_SUFFIX
            for side in find_parts(folder, split, language, combine)
        ]
        if not all(map(MMapIndexedDataset.exists, stems)):
            return cls(pieces, None, lexicon)
        numbers = ConcatDataset(list(map(MMapIndexedDataset, stems)))
        if len(numbers) != len(pieces) or (numbers.sizes != pieces.sizes).any():
            raise InputError(f"{stems[0]}.idx does not fit its text; prepare the folder again")
        return cls(pieces, numbers, lexicon)

    @property
    def is_annotated(self) -> bool:
        return self._numbers is not None

    def __len__(self) -> int:
        return len(self.pieces)

    def __getitem__(self, index: int) -> list[Word]:
        pieces = self.pieces[index].tolist()[:-1]
        if self._numbers is None:
            return with_pieces([(PLAIN, 1)] * len(pieces), pieces)
        return with_pieces(self._lexicon.restore(self._numbers[index].tolist()[:-1]), pieces)
