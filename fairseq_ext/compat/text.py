"""One language's text, read once and kept as a clean copy that later passes stream."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fairseq_ext.corpus.formats import Format
from fairseq_ext.errors import InputError


@dataclass(frozen=True)
class Text:
    path: Path
    copy: Path
    digest: str  # of the copy: the same however the file was saved
    alphabet: set[str]
    lines: int  # blank ones included
    words: int

    def __iter__(self) -> Iterator[str]:
        with open(self.copy, encoding="utf-8") as file:
            yield from (line[:-1] for line in file)


def copy_text(path: Path, copy: Path) -> Text:
    """Read raw lines or a treebank, as `prepare` does."""
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"found no {path}")
    digest, alphabet, lines, words = hashlib.sha256(), set[str](), 0, 0
    with open(copy, "wb") as file:
        for sentence in Format().read(path):
            file.write(line := f"{sentence.text}\n".encode())
            digest.update(line)
            alphabet.update(sentence.text)
            lines += 1
            words += len(sentence.text.split())
    if not words:
        raise InputError(f"{path}: no sentences")
    return Text(path, copy, digest.hexdigest(), alphabet, lines, words)
