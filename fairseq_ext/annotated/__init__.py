"""Annotated text under fairseq: its stored words, its dictionaries, and its tasks' base."""

# First, because it registers the plugin, which imports the modules here.
import fairseq  # noqa: F401
