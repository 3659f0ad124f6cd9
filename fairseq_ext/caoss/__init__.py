"""CAOSS (Marelli, Gagné and Spalding, 2017): a compound's vector is ``p = M u + H v``.

``u`` is the modifier's vector and ``v`` the head's; ``o`` is the compound's observed one. A word
without a vector has a row of NaN, so whatever depends on it is NaN too.
"""

from fairseq_ext.caoss.composer import Composer, Composition
from fairseq_ext.caoss.compounds import Compound, parse_split
from fairseq_ext.caoss.evaluation import Evaluation, correlation
from fairseq_ext.caoss.fitting import fit
from fairseq_ext.caoss.folds import Folds
from fairseq_ext.caoss.measures import measure
from fairseq_ext.caoss.model import Model, Settings
from fairseq_ext.caoss.sources import load_vectors
from fairseq_ext.caoss.table import Table
from fairseq_ext.caoss.vectors import Vectors

__all__ = [
    "Composer",
    "Composition",
    "Compound",
    "Evaluation",
    "Folds",
    "Model",
    "Settings",
    "Table",
    "Vectors",
    "correlation",
    "fit",
    "load_vectors",
    "measure",
    "parse_split",
]
