"""The prepared folder: an ordinary fairseq data folder, with its subword models and a manifest."""
