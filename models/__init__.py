"""The registered models."""

from . import dpe

__all__ = ["dpe"]
