"""Fit the matrices M and H to compounds that have vectors of their own."""

import math
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path

from fairseq_ext.cli import caoss_input as shared
from fairseq_ext.corpus.output import new_file


def add_arguments(parser: ArgumentParser) -> None:
    # fmt: off
    add = parser.add_argument
    add("--output", type=Path, required=True, metavar="MODEL", help="a new file")
    add("--ridge", type=_ridge, metavar="X", help="the weight of the squared entries of M and H;"
        " 0 for plain least squares (default: cv, which chooses it by cross-validation)")
    add("--intercept", action="store_true", help="add a constant vector, which ridge leaves alone")
    add("--use-made-up", action="store_true",
        help="learn from, and rank, compounds for which fastText makes up a vector")
    # fmt: on
    shared.add_vector_arguments(parser)
    shared.add_table_arguments(parser)


def run(args: Namespace) -> None:
    from fairseq_ext.caoss.fitting import fit
    from fairseq_ext.caoss.model import Settings, words_of

    settings = Settings(ridge=args.ridge, intercept=args.intercept, use_made_up=args.use_made_up)
    with new_file(args.output) as output:
        _, compounds = shared.read_table(args)
        vectors = shared.read_vectors(args, words_of(compounds))
        shared.report_gaps(vectors, compounds)
        start = time.perf_counter()
        model = fit(vectors, compounds, settings)
        seconds = time.perf_counter() - start
        output.buffer.write(model.to_bytes())
    shared.say(
        f"Fitted {len(model.compounds):,} distinct compounds from {len(compounds):,} rows, at"
        f" {vectors.width:,} dimensions with ridge {model.ridge:g}, in {seconds:.1f} s"
    )
    if len(model.compounds) < 2 * vectors.width:
        shared.say(
            f"Fewer than {2 * vectors.width:,} compounds leave M and H partly undetermined;"
            " fit to a longer table if there is one, and then measure this one"
        )


def _ridge(text: str) -> float | None:
    if text == "cv":
        return None
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"expected cv or a number from 0 up, found {text!r}")
