"""Print the folder to pass to fairseq's --user-dir."""

from argparse import ArgumentParser, Namespace

import fairseq_ext


def add_arguments(parser: ArgumentParser) -> None:
    """There are none."""


def run(args: Namespace) -> None:
    print(fairseq_ext.__path__[0])
