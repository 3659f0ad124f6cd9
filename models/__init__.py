"""The registered models."""

from . import dpe_transformer

__all__ = ["dpe_transformer"]
