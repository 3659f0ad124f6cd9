"""Decoding: one search loop, and the moves that each system makes in it."""
