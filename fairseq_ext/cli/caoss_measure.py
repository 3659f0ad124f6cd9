"""Write a table of compounds again, with the measures of transparency added."""

from argparse import ArgumentParser, Namespace

from fairseq_ext.cli import caoss_input as shared
from fairseq_ext.corpus.output import new_file


def add_arguments(parser: ArgumentParser) -> None:
    # fmt: off
    parser.add_argument("--cross-validate", action="store_true",
                        help="score no compound with a model that saw it")
    # fmt: on
    shared.add_fold_arguments(parser)
    shared.add_model_arguments(parser)
    shared.add_table_arguments(parser)


def run(args: Namespace) -> None:
    from fairseq_ext.caoss.folds import Folds
    from fairseq_ext.caoss.measures import measure
    from fairseq_ext.corpus.tsv import write_tsv

    folds = Folds(args.folds or shared.FOLDS, args.families)
    held_out = args.cross_validate or args.folds or args.families
    with new_file(args.output) as output:
        table, compounds = shared.read_table(args, may_be_novel=True)
        if not any(compound.compound for compound in compounds):
            shared.say("All compounds count as novel; --compound names a column of their words")
        composer = shared.read_composer(args, compounds)
        gaps = shared.report_gaps(composer.vectors, compounds)
        if not held_out and (seen := folds.overlap(compounds, composer.model.compounds).sum()):
            shared.say(
                f"The model saw {seen:,} of these compounds; --cross-validate leaves them out"
            )
        added = measure(composer.compose_all(compounds, folds if held_out else None)) | gaps
        header = list(table.header)
        for name in added:
            while name in table:  # the user's own column stays, under its own name
                name = f"caoss_{name}"
            header.append(name)
        rows = zip(table.rows.values(), *added.values(), strict=True)
        write_tsv(output, header, (own + rest for own, *rest in rows))
