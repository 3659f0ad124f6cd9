"""Cross-validation: which training compounds a model must not have seen, to score others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from fairseq_ext.caoss.compounds import Compound
from fairseq_ext.caoss.vectors import spelling
from fairseq_ext.errors import InputError


@dataclass(frozen=True)
class Folds:
    """Two compounds are held out together if they have the same word or the same pair.

    With ``families``, the same modifier and first letter of the head are enough. That catches
    *snowman* and *snowmen* in any language that inflects by endings, and costs little otherwise.
    """

    count: int = 5
    families: bool = False

    def __post_init__(self) -> None:
        if self.count < 2:
            raise InputError(f"expected 2 folds or more, found {self.count}")

    def overlap(self, compounds: Sequence[Compound], others: Sequence[Compound]) -> np.ndarray:
        """Whether each of ``compounds`` belongs with any of ``others``."""
        keys = set(map(self._key, others))
        words = {spelling(other.compound, "lower") for other in others}
        found = [self._key(c) in keys or spelling(c.compound, "lower") in words for c in compounds]
        return np.array(found, bool)

    def split(
        self, compounds: Sequence[Compound], training: Sequence[Compound]
    ) -> Iterator[tuple[np.ndarray, list[Compound]]]:
        """Each fold of those that overlap ``training``, as a mask, with what is left to fit to."""
        seen = self.overlap(compounds, training)
        keys = sorted(set(map(self._key, compress(compounds, seen))))
        dealt = dict(zip(keys, np.random.default_rng(0).permutation(len(keys)), strict=True))
        folds = np.array([dealt.get(self._key(c), 0) for c in compounds]) % self.count
        for fold in range(min(self.count, len(keys))):
            rows = seen & (folds == fold)
            leaks = self.overlap(training, list(compress(compounds, rows)))
            yield rows, list(compress(training, ~leaks))

    def _key(self, compound: Compound) -> tuple[str, str]:
        head = compound.head[:1] if self.families else compound.head
        return spelling(compound.modifier, "lower"), spelling(head, "lower")
