"""The registered tasks, and ``--bpe dpe``."""

from . import (  # noqa: F401
    dpe_bpe,
    dpe_language_modeling,
    dpe_translation,
    factored_translation,
    linguistic_translation,
    resegmented_translation,
)
