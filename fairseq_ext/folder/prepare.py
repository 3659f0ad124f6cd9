"""From a corpus to a prepared folder, streaming: check the text, learn subwords, encode."""

import shutil
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import sentencepiece as spm
from tqdm import tqdm

from fairseq_ext.corpus.output import new_folder
from fairseq_ext.corpus.parallel import Corpus, is_kept
from fairseq_ext.corpus.spool import Spool
from fairseq_ext.corpus.text import chunks
from fairseq_ext.errors import InputError
from fairseq_ext.folder.annotation import LexiconPlan, WordEncoder
from fairseq_ext.folder.binary import EOS, UNK, write_sentences
from fairseq_ext.folder.manifest import WORDS_SUFFIX, Manifest
from fairseq_ext.folder.subwords import Learn, learn_model
from fairseq_ext.folder.trees import (
    TREES_SUFFIX,
    grammar_path,
    load_grammar,
    stored_table,
    token_encoder,
)
from fairseq_ext.folder.unknown import UnknownText
from fairseq_ext.morphology.lexicon import Lexicon
from fairseq_ext.trees.grammar import Census, Grammar

JOINT_MODEL = "sentencepiece.bpe.model"  # the name that fairseq's hub interface looks for
_CHUNK = 5000  # sentences


@dataclass
class _Side:
    """What is known of one language, so far."""

    alphabet: set[str] = field(default_factory=set)
    lemma_counts: Counter[str] = field(default_factory=Counter)
    annotated_splits: set[str] = field(default_factory=set)
    model: spm.SentencePieceProcessor = field(default_factory=spm.SentencePieceProcessor)
    lexicon: Lexicon | None = None
    learns_lexicon: bool = False
    census: Census = field(default_factory=Census)
    parsed_splits: set[str] = field(default_factory=set)
    grammar: Grammar | None = None


def prepare(
    corpus: Corpus, vocabulary: Learn | Path, plan: LexiconPlan, destdir: Path, *, workers: int
) -> Manifest:
    """Write ``destdir``, with vocabularies learned from the corpus or taken from another folder."""
    with new_folder(destdir) as folder, ExitStack() as stack:
        spools = {s: Spool(stack.enter_context(TemporaryFile(dir=folder))) for s in corpus.prefixes}
        sides = {language: _Side() for language in corpus.sides}
        splits = {split: _check(corpus, split, sides, spools[split]) for split in corpus.prefixes}
        if isinstance(vocabulary, Learn):
            manifest = Manifest(
                _learn(corpus, spools["train"], vocabulary, sides, folder, workers), splits
            )
        else:
            manifest = _copy_vocabularies(vocabulary, corpus, folder, splits)
        for language, side in sides.items():
            side.model = spm.SentencePieceProcessor(str(folder / manifest.subword_models[language]))
            if language in manifest.lexicons:
                side.lexicon = Lexicon.load(folder / manifest.lexicons[language])
            elif "train" in side.annotated_splits:
                side.lexicon, side.learns_lexicon = plan.begin(language, side.lemma_counts), True
                manifest.lexicons[language] = f"lexicon.{language}.json"
            if isinstance(vocabulary, Path) and grammar_path(vocabulary, language).is_file():
                side.grammar = load_grammar(vocabulary, language)
            elif "train" in side.parsed_splits:
                side.grammar = side.census.grammar()
            if side.grammar:
                side.grammar.save(grammar_path(folder, language))
        for split, figures in splits.items():
            counts = _encode(corpus, split, spools[split], figures, sides, folder, workers)
            if split == "train" and isinstance(vocabulary, Learn):
                for group in vocabulary.sizes:
                    total = np.sum([counts[language] for language in group], axis=0)
                    for language in group:
                        _write_dictionary(
                            folder / f"dict.{language}.txt", sides[language].model, total
                        )
        for language, side in sides.items():
            if side.lexicon:
                if side.learns_lexicon:
                    plan.finish(side.lexicon)
                side.lexicon.save(folder / manifest.lexicons[language])
        if corpus.target is None:  # where fairseq's language modelling task looks
            shutil.copyfile(folder / f"dict.{corpus.source}.txt", folder / "dict.txt")
        manifest.save(folder)
    return manifest


def _check(corpus: Corpus, split: str, sides: dict[str, _Side], spool: Spool) -> dict[str, int]:
    """Read a split through, so that faults show before any long step, and count it."""
    total = kept = 0
    pairs = tqdm(corpus.all_pairs(split), f"reading {split}", unit=" lines", disable=None)
    for chunk in chunks(pairs, _CHUNK):
        total += len(chunk)
        chunk = [pair for pair in chunk if is_kept(split, pair)]
        kept += len(chunk)
        spool.add(chunk)
        for side, sentences in zip(sides.values(), zip(*chunk, strict=True), strict=False):
            tokens = [token for sentence in sentences for token in sentence.tokens]
            if any(token.lemma or token.traits for token in tokens):
                side.annotated_splits.add(split)
            if trees := [sentence.tree for sentence in sentences if sentence.tree]:
                side.parsed_splits.add(split)
            if split == "train":
                for tree in trees:
                    side.census.add(tree)
                side.alphabet.update("".join([sentence.text for sentence in sentences]))
                side.lemma_counts.update([token.lemma for token in tokens])
    if not kept:
        raise InputError(f"{corpus.paths(split)[0]}: no sentences")
    return {"sentences": kept, "blank": total - kept}


def _learn(
    corpus: Corpus, pairs: Spool, plan: Learn, sides: dict[str, _Side], folder: Path, workers: int
) -> dict[str, str]:
    names: dict[str, str] = {}
    for group, size in tqdm(plan.sizes.items(), "learning subwords", unit=" model", disable=None):
        name = JOINT_MODEL if group == corpus.sides else f"sentencepiece.{group[0]}.model"
        columns = [corpus.sides.index(language) for language in group]
        model = learn_model(
            (pair[column].text for pair in pairs for column in columns),
            set().union(*(sides[language].alphabet for language in group)),
            size=size,
            subword_type=plan.subword_type,
            workers=workers,
        )
        (folder / name).write_bytes(model)
        names |= dict.fromkeys(group, name)
    return names


def _copy_vocabularies(other: Path, corpus: Corpus, folder: Path, splits: dict) -> Manifest:
    if (theirs := Manifest.load(other)) is None:
        raise InputError(f"--vocab-from: {other} was not made by fairseq-ext prepare")
    ours = Manifest({}, splits)
    for language in filter(None, (corpus.source, corpus.target)):
        if language not in theirs.subword_models:
            known = " and ".join(theirs.subword_models)
            raise InputError(f"--vocab-from: {other} has vocabularies for {known}, not {language}")
        ours.subword_models[language] = Path(theirs.subword_models[language]).name
        if language in theirs.lexicons:
            ours.lexicons[language] = Path(theirs.lexicons[language]).name
        shutil.copyfile(other / f"dict.{language}.txt", folder / f"dict.{language}.txt")
    for name in {*ours.subword_models.values(), *ours.lexicons.values()}:
        shutil.copyfile(other / name, folder / name)
    return ours


def _encode(
    corpus: Corpus,
    split: str,
    spool: Spool,
    figures: dict[str, int],
    sides: dict[str, _Side],
    folder: Path,
    workers: int,
) -> dict[str, np.ndarray]:
    """Write the split's binary files, add to its figures, and count each side's pieces."""
    writers, words, trees, unknown = {}, {}, {}, {language: UnknownText() for language in sides}
    with ExitStack() as stack:
        for language, side in sides.items():
            stem = corpus.stem(split, language)
            writers[language] = stack.enter_context(write_sentences(folder / stem, len(side.model)))
            if side.lexicon and split in side.annotated_splits:
                encoder = WordEncoder(
                    side.lexicon, training=side.learns_lexicon and split == "train"
                )
                words[language] = (
                    encoder,
                    stack.enter_context(write_sentences(folder / (stem + WORDS_SUFFIX), None)),
                )
            if side.grammar and split in side.parsed_splits:
                trees[language] = (
                    partial(stored_table, side.grammar, token_encoder(side.model)),
                    stack.enter_context(write_sentences(folder / (stem + TREES_SUFFIX), None)),
                )
        total = figures["sentences"]
        pairs = tqdm(spool, f"encoding {split}", total, unit=" lines", disable=None)
        for first, chunk in zip(count(0, _CHUNK), chunks(pairs, _CHUNK), strict=False):
            for language, sentences in zip(sides, zip(*chunk, strict=True), strict=True):
                texts, model = [sentence.text for sentence in sentences], sides[language].model
                encoded = model.encode(texts, num_threads=workers)
                writers[language].write(encoded)
                for number, ids in enumerate(encoded if split != "train" else ()):
                    if UNK in ids:
                        pieces = model.encode(texts[number], out_type=str)
                        unknown[language].add(first + number, ids, pieces)
                if language in words:
                    encoder, writer = words[language]
                    pieces = model.encode(texts, out_type=str, num_threads=workers)
                    writer.write(list(map(encoder.encode, sentences, pieces)))
                if language in trees:
                    table_of, writer = trees[language]
                    writer.write(list(map(table_of, sentences)))
    for language, writer in writers.items():
        unknown[language].save(folder / corpus.stem(split, language))
        found = {"pieces": writer.counts.sum() - writer.counts[EOS], "unknown": writer.counts[UNK]}
        found |= words[language][0].figures if language in words else {}
        figures |= {f"{name}.{language}": int(n) for name, n in found.items()}
    return {language: writer.counts for language, writer in writers.items()}


def _write_dictionary(path: Path, model: spm.SentencePieceProcessor, counts: np.ndarray) -> None:
    entries = (f"{model.id_to_piece(i)} {counts[i]}\n" for i in range(UNK + 1, len(model)))
    path.write_text("".join(entries), "utf-8")
