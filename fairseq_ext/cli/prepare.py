"""Turn text, treebanks or factor files into a data folder for every task, and stock fairseq."""

import gc
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_ext.cli.arguments import positive
from fairseq_ext.corpus.formats import FORMATS, Format
from fairseq_ext.corpus.parallel import Corpus
from fairseq_ext.errors import InputError

DEFAULT_VOCAB_SIZE = 8000


def add_arguments(parser: ArgumentParser) -> None:
    # fmt: off
    add = parser.add_argument
    add("-s", "--source-lang", required=True, metavar="LANG")
    add("-t", "--target-lang", metavar="LANG")
    add("--only-source", action="store_true", help="the corpus has no target side")
    add("--trainpref", metavar="P", help="reads P.LANG.conllu or else P.LANG, gzipped or not")
    add("--validpref", metavar="P", help="the same; several, with commas, give valid, valid1, ...")
    add("--testpref", metavar="P", help="the same; several, with commas, give test, test1, ...")
    add("--destdir", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--workers", type=positive, default=min(os.cpu_count() or 1, 16), metavar="N",
        help="threads (default: one a core, up to 16)")
    add = parser.add_argument_group("vocabulary").add_argument
    add("--vocab-size", type=positive, metavar="N",
        help=f"pieces in one joint vocabulary (default: {DEFAULT_VOCAB_SIZE})")
    add("--source-vocab-size", type=positive, metavar="N", help="with the next: one a side")
    add("--target-vocab-size", type=positive, metavar="N")
    add("--subword-type", choices=["bpe", "unigram"], help="(default: bpe)")
    add("--vocab-from", type=Path, metavar="DIR",
        help="take the vocabularies of a prepared folder, so that its checkpoints fit this one")
    add = parser.add_argument_group("annotation").add_argument
    for side in ("source", "target"):
        add(f"--{side}-format", choices=FORMATS, help="(default: by the file's name)")
        add(f"--{side}-factors", default="", metavar="NAMES",
            help="the factors' names in order, such as lemma,upos; sockeye reads P.LANG.NAME")
        add(f"--{side}-morphs", type=Path, metavar="FILE", help="lines of word<TAB>morph @@morph")
    add("--lemma-min-count", type=positive, metavar="N",
        help="rarer lemmas and morphs fall back to pieces (default: 5)")
    add("--max-lemmas", type=positive, metavar="N", help="for each language (default: 32000)")
    add("--morfessor", action="store_true", help="split stems further, for the morph vocabulary")
    # fmt: on


def run(args: Namespace) -> None:
    from fairseq_ext.folder.annotation import LexiconPlan
    from fairseq_ext.folder.prepare import prepare
    from fairseq_ext.folder.subwords import Learn

    if not args.only_source and args.target_lang is None:
        raise InputError("give --target-lang, or --only-source for text in one language")
    if args.source_lang == args.target_lang:
        raise InputError(f"the two sides need different names; both are {args.source_lang!r}")
    formats, morph_lists = {}, {}
    for side in ("source",) if args.only_source else ("source", "target"):
        language, names = getattr(args, f"{side}_lang"), getattr(args, f"{side}_factors")
        formats[language] = Format(
            getattr(args, f"{side}_format"), tuple(filter(None, names.split(",")))
        )
        if morphs := getattr(args, f"{side}_morphs"):
            morph_lists[language] = morphs
    plan = LexiconPlan(
        args.lemma_min_count or 5, args.max_lemmas or 32_000, morph_lists, args.morfessor
    )
    corpus = Corpus(args.source_lang, args.target_lang, _splits(args), formats)
    vocabulary = args.vocab_from or Learn(_sizes(args, corpus.sides), args.subword_type or "bpe")
    gc.set_threshold(200_000)  # looking for cycles among the tokens takes a quarter of the time
    manifest = prepare(corpus, vocabulary, plan, args.destdir, workers=args.workers)
    print(f"{manifest.summary()}\nWrote {args.destdir}", file=sys.stderr)


def _splits(args: Namespace) -> dict[str, str]:
    """Each split's name and prefix."""
    learning = [args.vocab_size, args.source_vocab_size, args.target_vocab_size, args.subword_type]
    learning += [args.lemma_min_count, args.max_lemmas, args.morfessor]
    learning += [args.source_morphs, args.target_morphs]
    if args.vocab_from and any(learning):
        raise InputError("--vocab-from takes no option about what to learn")
    splits = {"train": args.trainpref} if args.trainpref else {}
    if not splits and not args.vocab_from:
        raise InputError("give --trainpref to learn a vocabulary from, or --vocab-from")
    for name, prefixes in (("valid", args.validpref), ("test", args.testpref)):
        for number, prefix in enumerate(prefixes.split(",") if prefixes else []):
            splits[f"{name}{number or ''}"] = prefix
    return splits


def _sizes(args: Namespace, sides: tuple[str, ...]) -> dict[tuple[str, ...], int]:
    """The size of each vocabulary, by the languages that share it."""
    given = [size for size in (args.source_vocab_size, args.target_vocab_size) if size]
    if not given:
        return {sides: args.vocab_size or DEFAULT_VOCAB_SIZE}
    if args.vocab_size or len(given) != len(sides) or not args.source_vocab_size:
        raise InputError("give either --vocab-size, or a size for each side that the corpus has")
    return {(side,): size for side, size in zip(sides, given, strict=True)}
