"""Score segmented words against gold morphs: boundary precision, recall and F1."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairseq_ext.corpus.text import STANDARD_INPUT


def add_arguments(parser: ArgumentParser) -> None:
    # fmt: off
    parser.add_argument("gold", type=Path, metavar="GOLD",
                        help="lines of word<TAB>morph @@morph, as in SIGMORPHON 2022")
    parser.add_argument("--input", type=Path, default=STANDARD_INPUT, metavar="FILE",
                        help="the same words in pieces, one a line (default: standard input)")
    # fmt: on


def run(args: Namespace) -> None:
    from fairseq_ext.segmentation.morphs import score_boundaries

    score = score_boundaries(args.gold, args.input)
    shares = [f"{100 * share:.1f}" for share in (score.precision, score.recall, score.f1)]
    print("precision", "recall", "f1", "words", "skipped", sep="\t")
    print(*shares, score.words, score.skipped, sep="\t")
