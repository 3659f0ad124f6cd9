"""The lattice backend for CPUs: tiled products in torch, and the dynamic programme in numba."""

from fairseq_ext.lattice.cpu.paths import choices, flow
from fairseq_ext.lattice.cpu.projection import gradients, project

__all__ = ["choices", "flow", "gradients", "project"]
