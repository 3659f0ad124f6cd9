"""The Transformer layers that every model shares.

They compute what fairseq's do, under the same parameter names, but skip padding, always use fused
attention, and decode from a preallocated cache.
"""

# First, because it registers the plugin, which imports the modules here.
import fairseq  # noqa: F401
