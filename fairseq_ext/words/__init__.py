"""The word level of the word-subword Transformer (Casas et al., ACL SRW 2020)."""

# First, because it registers the plugin, which imports the modules here.
import fairseq  # noqa: F401
