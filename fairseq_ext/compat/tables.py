"""The results as rows, and rows as TSV."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, TextIO

import numpy as np

from fairseq_ext.compat.rates import Rates
from fairseq_ext.compat.study import Study
from fairseq_ext.corpus.tsv import write_tsv

Row = dict[str, Any]


def rate_rows(study: Study) -> Iterator[Row]:
    """Each language's characters and sizes, and then the files that came segmented."""
    for language in study.languages:
        first = study.languages[0]
        parallel = language.lines == first.lines
        peers = {rates.size: rates for rates in first.rates if parallel}
        yield _row(
            language.name, "characters", language.smallest, first.smallest if parallel else None
        )
        for rates in language.rates:
            yield _row(language.name, study.options.subword_type, rates, peers.get(rates.size))
    for name, rates in study.segmented.items():
        yield _row(name, "given", rates, next(iter(study.segmented.values())))


def _row(name: str, segmentation: str, rates: Rates, peer: Rates | None) -> Row:
    parity = peer and rates.tokens / peer.tokens
    return {
        "language": name,
        **asdict(rates),
        "length_parity": parity,
        "segmentation": segmentation,
    }


def curve_rows(study: Study, rate: float | None) -> Iterator[Row]:
    for language in study.languages:
        if curve := language.curve:
            errors = curve.rate(language.sizes) - [r.absolute_rate for r in language.rates]
            row = {"language": language.name, **asdict(curve), "largest_error": abs(errors).max()}
            yield row | ({"rate": rate, "size_for_rate": curve.size(rate)} if rate else {})


def grid_rows(study: Study, measure: str) -> Iterator[Row]:
    for grid in (grid for grid in study.grids if grid.measure == measure):
        absolute, relative = grid.equal_rates("absolute"), grid.equal_rates("relative")
        parallel = grid.rows.lines == grid.columns.lines
        for cell, mean in np.ndenumerate(grid.mean):
            first, second = grid.rows.rates[cell[0]], grid.columns.rates[cell[1]]
            yield {
                "language_a": grid.rows.name,
                "size_a": first.size,
                "language_b": grid.columns.name,
                "size_b": second.size,
                measure: mean,
                "deviation": None if grid.deviation is None else grid.deviation[cell],
                "length_parity": second.tokens / first.tokens if parallel else None,
                "equal_absolute_rate": int(absolute[cell]),
                "equal_relative_rate": int(relative[cell]),
            }


def write_rows(rows: list[Row], file: TextIO) -> None:
    write_tsv(file, rows[0], (row.values() for row in rows), digits=8)
