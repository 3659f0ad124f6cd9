"""Dynamic Programming Encoding with a model: its batches, its scores and its searches.

The lattices themselves, which need no model and no fairseq, are in `fairseq_ext.lattice`.
"""

# First, because it registers the plugin, which imports the modules here.
import fairseq  # noqa: F401
