"""The Transformer layers that every model shares.

They compute what fairseq's do, under the same parameter names, but skip padding, always use fused
attention, and decode from a preallocated cache.
"""
