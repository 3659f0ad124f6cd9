"""Finds one side of a corpus, and reads it in whichever format it has."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fairseq_ext.corpus.factor_files import read_inline, read_separate
from fairseq_ext.corpus.sentence import Sentence
from fairseq_ext.corpus.text import read_lines, read_raw_lines
from fairseq_ext.corpus.treebank import read_treebank
from fairseq_ext.errors import InputError

FORMATS = ("text", "conllu", "marian", "nematus", "opennmt", "sockeye")
_SEPARATORS = {"marian": "|", "nematus": "|", "opennmt": "￨"}


@dataclass(frozen=True)
class Format:
    """Factors are never guessed from the text. With no name, the file's own name decides."""

    name: str | None = None
    factors: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.name in ("nematus", "opennmt", "sockeye") and not self.factors:
            raise InputError(f"the {self.name} format needs its factors' names, such as lemma,upos")
        if self.factors and self.name in (None, "text", "conllu"):
            raise InputError("factors' names go with a format: marian, nematus, opennmt or sockeye")
        if bad := [name for name in self.factors if not (name.isidentifier() and name.islower())]:
            raise InputError(f"a factor's name is a word in lower case, which {bad[0]!r} is not")

    def find(self, stem: str) -> Path:
        """The file for a stem such as ``train.de``; a treebank goes before plain text."""
        suffixes = (".conllu", "") if self.name in (None, "conllu") else ("",)
        return _first_file([stem + suffix for suffix in suffixes])

    def read(self, path: Path) -> Iterator[Sentence]:
        stem = str(path).removesuffix(".gz")
        if self.name == "conllu" or (self.name is None and stem.endswith(".conllu")):
            return read_treebank(read_raw_lines(path), path)
        if self.name == "sockeye":
            return read_separate(
                path, {name: _first_file([f"{stem}.{name}"]) for name in self.factors}
            )
        if self.name in _SEPARATORS:
            return read_inline(path, _SEPARATORS[self.name], self.factors)
        return map(Sentence, read_lines(path))


def _first_file(names: list[str]) -> Path:
    for path in (Path(name + suffix) for name in names for suffix in ("", ".gz")):
        if path.is_file():
            return path
    raise InputError(f"found no {' or '.join(names[::-1])}, gzipped or not")
