"""Dynamic Programming Encoding with a model: its batches, its scores and its searches.

The lattices themselves, which need no model and no fairseq, are in `fairseq_ext.lattice`.
"""
