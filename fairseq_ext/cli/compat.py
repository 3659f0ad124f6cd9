"""Find vocabulary sizes at which two or more languages are segmented alike."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from fairseq_ext.cli.arguments import positive
from fairseq_ext.corpus.output import new_file
from fairseq_ext.errors import InputError, refuse_options

DEFAULT_SIZES = [250 * 2**n for n in range(8)]
DEFAULT_STEPS = 1000
_MARKERS = {"sentencepiece": "▁", "subword_nmt": "@@", "wordpiece": "##"}


def add_arguments(parser: ArgumentParser) -> None:
    # fmt: off
    add = parser.add_argument
    add("files", type=Path, nargs="*", metavar="FILE",
        help="raw text or a treebank for each language; the others are matched to the first")
    add("--output", type=Path, metavar="DIR",
        help="a new or empty folder, or that of an earlier run, whose finished cells are reused")
    add("--sizes", type=_sizes, action="append", metavar="N,N,...",
        help="once for all files, or once for each (default: 250,500,...,32000)")
    add("--langs", metavar="LANG,LANG", help="the languages' names (default: from the files')")
    add("--subword-type", choices=["bpe", "unigram", "wordpiece"], default="bpe",
        help="(default: bpe)")
    add("--rate", type=_rate, metavar="R", help="also give the sizes that reach this absolute rate")
    add("--seeds", type=positive, default=3, metavar="N",
        help="repetitions, whose spread is the noise (default: 3)")
    add("--workers", type=positive, default=min(os.cpu_count() or 1, 8), metavar="N",
        help="sizes to work on at once (default: one a core, up to 8)")
    add = parser.add_argument_group("the contextual check").add_argument
    add("--contextual", action="store_true",
        help="train a masked language model for each pair of sizes, and recommend by retrieval")
    add("--steps", type=positive, metavar="N", help=f"for each model (default: {DEFAULT_STEPS})")
    add("--held-out", type=Path, nargs="+", metavar="FILE",
        help="parallel lines for each language (default: set aside from the files, if parallel)")
    add = parser.add_argument_group("text that is already in pieces").add_argument
    add("--segmented", type=Path, nargs="+", action="extend", default=[], metavar="FILE",
        help="measure these too; or alone, and then to standard output if there is no --output")
    add("--marker", type=lambda name: _MARKERS.get(name, name), choices=_MARKERS.values(),
        help="(default: the commonest in each file)")
    # fmt: on


def run(args: Namespace) -> None:
    from fairseq_ext.compat import Options, Study, compare, measure_segmented, write_report
    from fairseq_ext.compat.tables import rate_rows, write_rows
    from fairseq_ext.errors import extra

    if not args.contextual:
        refuse_options(args, ("steps", "held_out"), "compat without --contextual")
    if args.output:
        extra("matplotlib")
    segmented = {str(path): measure_segmented(path, args.marker) for path in args.segmented}
    if segmented and not args.files:
        refuse_options(args, ("sizes", "langs", "rate", "contextual"), "--segmented alone")
        study = Study({}, Options())
    elif not args.output or not args.files:
        raise InputError("give a text file for each language and --output; or --segmented files")
    else:
        names = _names(args)
        sizes = args.sizes or [DEFAULT_SIZES]
        options = Options(
            subword_type=args.subword_type,
            seeds=args.seeds,
            contextual_steps=(args.steps or DEFAULT_STEPS) * args.contextual,
            held_out=_by_language(names, args.held_out, "--held-out") if args.held_out else {},
            workers=args.workers,
        )
        sizes = _by_language(names, sizes * len(names) if len(sizes) == 1 else sizes, "--sizes")
        try:
            study = compare(dict(zip(names, args.files, strict=True)), sizes, args.output, options)
        except KeyboardInterrupt:
            os._exit(130)  # Python's own exit aborts while a thread is still inside SentencePiece
    study.segmented = segmented
    with new_file(None) as out:
        if args.output:
            summary = write_report(study, args.output, rate=args.rate)
            print(f"Wrote {args.output / 'report.html'}", file=sys.stderr)
            print(summary, file=out)
        else:
            write_rows(list(rate_rows(study)), out)


def _names(args: Namespace) -> list[str]:
    """As given, or else ``de`` from ``train.de.gz`` or ``de.txt``."""
    stems = [
        p.name.removesuffix(".gz").removesuffix(".conllu").removesuffix(".txt") for p in args.files
    ]
    names = args.langs.split(",") if args.langs else [stem.rpartition(".")[2] for stem in stems]
    usable = {
        name for name in names if name.isprintable() and name[:1] not in "-" and "/" not in name
    }
    if not len(usable) == len(names) == len(args.files):
        raise InputError(
            f"each of the {len(args.files)} files needs a language name of its own; found {names}."
            " Give them as in --langs de,en"
        )
    return names


def _by_language(names: list[str], values: list, option: str) -> dict:
    if len(values) != len(names):
        raise InputError(
            f"{option}: expected one for each of {len(names)} files, found {len(values)}"
        )
    return dict(zip(names, values, strict=True))


def _sizes(text: str) -> list[int]:
    return [positive(size.strip()) for size in text.split(",")]


def _rate(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise ArgumentTypeError(f"expected a rate above 0 and at most 1, found {text!r}")
    return float(text)
