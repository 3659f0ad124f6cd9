"""The lattice backend for NVIDIA GPUs, in Triton. Nothing in it waits for the device."""

from fairseq_ext.lattice.gpu.gradients import gradients
from fairseq_ext.lattice.gpu.paths import choices, flow
from fairseq_ext.lattice.gpu.projection import project

__all__ = ["choices", "flow", "gradients", "project"]
