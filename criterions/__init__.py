"""The registered criterions."""

from . import dpe_lattice, expansion_loss, label_smoothed  # noqa: F401
