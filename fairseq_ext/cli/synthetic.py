"""Write a synthetic parallel corpus in two invented languages, xs and xt."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_ext.cli.arguments import positive


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--destdir", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--pairs", type=positive, default=6000, metavar="N", help="training pairs (default: 6000)")
    add("--held-out", type=positive, default=200, metavar="N",
        help="validation pairs, and as many test pairs (default: 200)")  # fmt: skip
    add("--seed", type=int, default=1, help="picks the sentences; the languages stay the same")
    add("--conllu", action="store_true", help="write CoNLL-U files beside the text")


def run(args: Namespace) -> None:
    from fairseq_ext.corpus.synthetic import write_corpus

    sizes = {"train": args.pairs, "valid": args.held_out, "test": args.held_out}
    write_corpus(args.destdir, sizes, seed=args.seed, conllu=args.conllu)
