"""The registered models."""

from . import dpe, sparse_factored  # noqa: F401
