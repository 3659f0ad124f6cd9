"""The registered tasks."""

from . import dpe_translation

__all__ = ["dpe_translation"]
