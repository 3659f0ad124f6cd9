"""Segmenting text where no neural model is needed: raw text, BPE, unigram, scores and pages."""
