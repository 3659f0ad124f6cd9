"""Keeps sentences on disk between passes, since parsing a treebank again takes far longer."""

import pickle
from collections.abc import Iterator
from typing import IO

from fairseq_ext.corpus.parallel import Pair


class Spool:
    """Chunks of pairs in a temporary file: all are added, and then read any number of times."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0

    def add(self, chunk: list[Pair]) -> None:
        pickle.dump(chunk, self._file, pickle.HIGHEST_PROTOCOL)
        self._count += 1

    def __iter__(self) -> Iterator[Pair]:
        self._file.seek(0)
        for _ in range(self._count):
            yield from pickle.load(self._file)
