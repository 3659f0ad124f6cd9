"""Write a self-contained HTML page that shows a model's units."""

from argparse import ArgumentParser, Namespace

from fairseq_ext.cli import show_segmentation, show_tree, show_vocabulary
from fairseq_ext.cli.arguments import positive

SUBJECTS = {"segmentation": show_segmentation, "vocabulary": show_vocabulary, "tree": show_tree}


def add_arguments(parser: ArgumentParser) -> None:
    subjects = parser.add_subparsers(dest="subject", required=True, metavar="SUBJECT")
    for name, module in SUBJECTS.items():
        own = subjects.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(own)
        text = "show the first N sentences (default: 200)"
        own.add_argument("--lines", type=positive, default=200, metavar="N", help=text)


def run(args: Namespace) -> None:
    SUBJECTS[args.subject].run(args)
