"""From raw text to a prepared folder, streaming: check the text, learn subwords, encode."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sentencepiece as spm
from tqdm import tqdm

from fairseq_ext.corpus.output import new_folder
from fairseq_ext.corpus.text import chunks, find_side, read_parallel
from fairseq_ext.errors import InputError
from fairseq_ext.folder.binary import EOS, UNK, write_sentences
from fairseq_ext.folder.manifest import Manifest
from fairseq_ext.folder.subwords import Learn, learn_model

JOINT_MODEL = "sentencepiece.bpe.model"  # the name that fairseq's hub interface looks for
_CHUNK = 10_000  # lines


@dataclass(frozen=True)
class Corpus:
    source: str
    target: str | None
    prefixes: dict[str, str]  # by split
    only_source: bool = False

    @property
    def sides(self) -> tuple[str, ...]:
        return (self.source,) if self.only_source or not self.target else (self.source, self.target)

    def lines(self, split: str) -> Iterator[tuple[str, ...]]:
        """The split's lines. A training pair with a blank side is left out."""
        return filter(all, self.all_lines(split)) if split == "train" else self.all_lines(split)

    def all_lines(self, split: str) -> Iterator[tuple[str, ...]]:
        return read_parallel([find_side(self.prefixes[split], side) for side in self.sides])

    def stem(self, split: str, side: str) -> str:
        """The name that fairseq-preprocess gives one side's files."""
        return f"{split}.{self.source}-{self.target}.{side}" if self.target else split


def prepare(corpus: Corpus, vocabulary: Learn | Path, destdir: Path, *, workers: int) -> Manifest:
    """Write ``destdir``, with vocabularies learned from the corpus or taken from another folder."""
    with new_folder(destdir) as folder:
        alphabets: dict[str, set[str]] = {side: set() for side in corpus.sides}
        splits = {split: _check(corpus, split, alphabets) for split in corpus.prefixes}
        if isinstance(vocabulary, Learn):
            names = _learn(corpus, vocabulary, alphabets, folder, workers)
        else:
            names = _copy_vocabularies(vocabulary, corpus, folder)
        models = {side: spm.SentencePieceProcessor(str(folder / names[side])) for side in names}
        for split, figures in splits.items():
            counts = _encode(corpus, split, figures["sentences"], models, folder, workers)
            for side in corpus.sides:
                figures[f"pieces.{side}"] = int(counts[side].sum() - counts[side][EOS])
                figures[f"unknown.{side}"] = int(counts[side][UNK])
            if split == "train" and isinstance(vocabulary, Learn):
                for group in vocabulary.sizes:
                    total = np.sum([counts[side] for side in group], axis=0)
                    for side in group:
                        _write_dictionary(folder / f"dict.{side}.txt", models[side], total)
        if corpus.target is None:  # where fairseq's language modelling task looks
            shutil.copyfile(folder / f"dict.{corpus.source}.txt", folder / "dict.txt")
        manifest = Manifest(names, splits)
        manifest.save(folder)
    return manifest


def summary(manifest: Manifest) -> str:
    """The manifest's counts as a table."""
    columns = list(next(iter(manifest.splits.values()), {}))
    rows = [["", *(column.replace(".", " ").replace("blank", "dropped") for column in columns)]]
    rows += [[split, *(f"{n:,}" for n in row.values())] for split, row in manifest.splits.items()]
    return "\n".join(f"{name:<6}" + "".join(f"{c:>13}" for c in cells) for name, *cells in rows)


def _check(corpus: Corpus, split: str, alphabets: dict[str, set[str]]) -> dict[str, int]:
    """Read a split through, so that faults show before any long step, and count it."""
    total = kept = 0
    lines = tqdm(corpus.all_lines(split), f"reading {split}", unit=" lines", disable=None)
    for chunk in chunks(lines, _CHUNK):
        total += len(chunk)
        if split == "train":
            chunk = list(filter(all, chunk))
            for index, side in enumerate(corpus.sides):
                alphabets[side].update("".join(pair[index] for pair in chunk))
        kept += len(chunk)
    if not kept:
        raise InputError(f"{find_side(corpus.prefixes[split], corpus.source)}: no sentences")
    return {"sentences": kept, "blank": total - kept}


def _learn(
    corpus: Corpus, plan: Learn, alphabets: dict[str, set[str]], folder: Path, workers: int
) -> dict[str, str]:
    names: dict[str, str] = {}
    for group, size in tqdm(plan.sizes.items(), "learning subwords", unit=" model", disable=None):
        name = JOINT_MODEL if group == corpus.sides else f"sentencepiece.{group[0]}.model"
        columns = [corpus.sides.index(side) for side in group]
        model = learn_model(
            (pair[column] for pair in corpus.lines("train") for column in columns),
            set().union(*(alphabets[side] for side in group)),
            size=size,
            subword_type=plan.subword_type,
            workers=workers,
        )
        (folder / name).write_bytes(model)
        names |= dict.fromkeys(group, name)
    return names


def _copy_vocabularies(other: Path, corpus: Corpus, folder: Path) -> dict[str, str]:
    if (manifest := Manifest.load(other)) is None:
        raise InputError(f"--vocab-from: {other} was not made by fairseq-ext prepare")
    names = {}
    for side in filter(None, (corpus.source, corpus.target)):
        if side not in manifest.subword_models:
            known = " and ".join(manifest.subword_models)
            raise InputError(f"--vocab-from: {other} has vocabularies for {known}, not for {side}")
        names[side] = Path(manifest.subword_models[side]).name
        for name in (names[side], f"dict.{side}.txt"):
            shutil.copyfile(other / name, folder / name)
    return names


def _encode(
    corpus: Corpus,
    split: str,
    total: int,
    models: dict[str, spm.SentencePieceProcessor],
    folder: Path,
    workers: int,
) -> dict[str, np.ndarray]:
    """Write the split's binary files, and count each side's pieces."""
    with ExitStack() as stack:
        writers = {
            side: stack.enter_context(
                write_sentences(folder / corpus.stem(split, side), len(models[side]))
            )
            for side in corpus.sides
        }
        lines = tqdm(corpus.lines(split), f"encoding {split}", total, unit=" lines", disable=None)
        for chunk in chunks(lines, _CHUNK):
            for side, texts in zip(corpus.sides, zip(*chunk, strict=True), strict=True):
                writers[side].write(models[side].encode(list(texts), num_threads=workers))
    return {side: writer.counts for side, writer in writers.items()}


def _write_dictionary(path: Path, model: spm.SentencePieceProcessor, counts: np.ndarray) -> None:
    entries = (f"{model.id_to_piece(i)} {counts[i]}\n" for i in range(UNK + 1, len(model)))
    path.write_text("".join(entries), "utf-8")
