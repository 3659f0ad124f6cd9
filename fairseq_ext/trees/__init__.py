"""Dependency trees as sequences of expansions (Casas et al., SPNLP 2020), and back."""
