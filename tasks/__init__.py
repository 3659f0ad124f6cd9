"""The registered tasks, and ``--bpe dpe``."""

from . import dpe_bpe, dpe_language_modeling, dpe_translation, resegmented_translation

__all__ = ["dpe_bpe", "dpe_language_modeling", "dpe_translation", "resegmented_translation"]
