"""Iterative expansion in fairseq: the decoder, its search, and what the two tasks share."""

# First, because it registers the plugin, which imports the modules here.
import fairseq  # noqa: F401
