"""Compose compounds' vectors with CAOSS, and measure how transparent the compounds are."""

from argparse import ArgumentParser, Namespace

from fairseq_ext.cli import caoss_compose, caoss_evaluate, caoss_fit, caoss_measure

ACTIONS = {
    "fit": caoss_fit,
    "measure": caoss_measure,
    "compose": caoss_compose,
    "evaluate": caoss_evaluate,
}


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for name, module in ACTIONS.items():
        summary = module.__doc__
        module.add_arguments(actions.add_parser(name, help=summary, description=summary))


def run(args: Namespace) -> None:
    ACTIONS[args.action].run(args)
