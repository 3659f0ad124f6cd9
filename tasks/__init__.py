"""The registered tasks, and ``--bpe dpe``."""

from fairseq_ext.plugin import adam, stock_tasks  # noqa: F401

from . import (  # noqa: F401
    dpe_bpe,
    dpe_language_modeling,
    dpe_translation,
    expansion_language_modeling,
    expansion_translation,
    factored_translation,
    linguistic_translation,
    resegmented_translation,
)
