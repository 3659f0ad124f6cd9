"""Lemmas, traits and morphs: the lexicon, inflection, and the ways that a model can read a word.

After Casas et al.: linguistic vocabularies (Natural Language Engineering, 2021) and sparsely
factored translation (arXiv 2102.08934). Nothing here imports fairseq.
"""
