"""The registered models."""

from . import dpe, expansion, sparse_factored, word_subword  # noqa: F401
