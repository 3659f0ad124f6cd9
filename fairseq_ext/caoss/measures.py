"""The measures of semantic transparency."""

import numpy as np

from fairseq_ext.caoss.composer import Composition
from fairseq_ext.caoss.vectors import cosine


def measure(parts: Composition) -> dict[str, np.ndarray]:
    """Each measure, ``[N]``, with NaN where a vector that it needs is missing."""
    u, v, o, p = parts.u, parts.v, parts.o, parts.p
    return {
        "modifier_relatedness": cosine(u, o),
        "head_relatedness": cosine(v, o),
        "constituent_similarity": cosine(u, v),
        "modifier_composition": cosine(u, p),
        "head_composition": cosine(v, p),
        "compositionality": cosine(o, p),
        "modifier_shift": cosine(u, parts.Mu),
        "head_shift": cosine(v, parts.Hv),
    }
