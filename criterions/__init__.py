"""The registered criterions."""

from . import dpe_lattice  # noqa: F401
