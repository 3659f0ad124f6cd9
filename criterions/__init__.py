"""The registered criterions."""

from . import dpe_lattice

__all__ = ["dpe_lattice"]
