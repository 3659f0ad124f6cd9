"""Rank held-out compounds beside three baselines, and correlate the measures with ratings."""

from argparse import ArgumentParser, Namespace

from fairseq_ext.cli import caoss_input as shared
from fairseq_ext.corpus.output import new_file
from fairseq_ext.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    # fmt: off
    add = parser.add_argument
    add("--ratings", type=lambda names: names.split(","), action="extend", default=[],
        metavar="COLUMN,...", help="columns of numbers to correlate each measure with")
    add("--all-words", action="store_true",
        help="rank among all words that have vectors (default: among the compounds)")
    # fmt: on
    shared.add_fold_arguments(parser)
    shared.add_model_arguments(parser)
    shared.add_table_arguments(parser)


def run(args: Namespace) -> None:
    from fairseq_ext.caoss.evaluation import Correlation, Evaluation, RankSummary
    from fairseq_ext.caoss.folds import Folds
    from fairseq_ext.corpus.tsv import write_tsv

    folds = Folds(args.folds or shared.FOLDS, args.families)
    with new_file(args.output) as output:
        table, compounds = shared.read_table(args, may_be_novel=bool(args.ratings))
        ratings = {name: table.numbers(name) for name in args.ratings}
        composer = shared.read_composer(args, None if args.all_words else compounds)
        shared.report_gaps(composer.vectors, compounds)
        if seen := folds.overlap(compounds, composer.model.compounds).sum():
            shared.say(f"The model saw {seen:,} of these compounds; it is refitted without them")
        evaluation = Evaluation(composer, compounds, folds)
        ranks = evaluation.ranks(all_words=args.all_words)
        if ranks:
            write_tsv(output, ["method", *RankSummary._fields], ([n, *r] for n, r in ranks.items()))
        elif not ratings:
            raise InputError(
                f"{args.compounds}: no compound has vectors for all three of its words"
            )
        if ratings:
            rows = [
                (column, name, *correlation)
                for column, values in ratings.items()
                for name, correlation in evaluation.correlations(values).items()
            ]
            output.write("\n" if ranks else "")
            write_tsv(output, ["rating", "measure", *Correlation._fields], rows)
