"""Which vocabulary size each language should get (Maronikolakis, Dufter and Schütze, 2021)."""

from fairseq_ext.compat.curve import Curve, fit_curve
from fairseq_ext.compat.gap import singular_value_gap, spectrum
from fairseq_ext.compat.grid import Grid, Language
from fairseq_ext.compat.rates import Rates, measure_segmented
from fairseq_ext.compat.report import write_report
from fairseq_ext.compat.study import Options, Study, compare

__all__ = [
    "Curve",
    "Grid",
    "Language",
    "Options",
    "Rates",
    "Study",
    "compare",
    "fit_curve",
    "measure_segmented",
    "singular_value_gap",
    "spectrum",
    "write_report",
]
