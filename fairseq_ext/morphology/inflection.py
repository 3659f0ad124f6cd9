"""From a lemma and its traits back to a form."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from fairseq_ext.morphology.stems import shared_part
from fairseq_ext.morphology.words import MARK, Analysis, TraitChoice

CAPITAL = "written=Capital"  # of a form that has a capital where its lemma has none
Traits = tuple[str, ...]
_LONGEST_ENDING = 5


class Edit(NamedTuple):
    """Replaces a word's start and its end, as ``ge`` and ``t`` do in ``gesagt`` for ``sagen``."""

    old_start: str
    new_start: str
    old_end: str
    new_end: str

    @classmethod
    def between(cls, word: str, form: str) -> "Edit":
        if word[:1] == form[:1]:  # a change inside, as in Haus and Häuser, belongs to the end
            in_form, in_word, size = 0, 0, [*map(str.__eq__, word, form), False].index(False)
        else:
            in_form, in_word, size = shared_part(form, word)
        return cls(word[:in_word], form[:in_form], word[in_word + size :], form[in_form + size :])

    def apply(self, word: str) -> str | None:
        stop = len(word) - len(self.old_end)
        fits = word.startswith(self.old_start) and word.endswith(self.old_end)
        if not fits or stop <= len(self.old_start):
            return None
        return self.new_start + word[len(self.old_start) : stop] + self.new_end


def as_inflected(analysis: Analysis, choice: TraitChoice) -> tuple[str, Traits]:
    """The lemma as a piece spells it, and the traits that lead from it to the form."""
    capital = analysis.form.lstrip(MARK)[:1].isupper() and not analysis.lemma[0].isupper()
    return analysis.lemma.replace(" ", MARK), choice.of(analysis) + (CAPITAL,) * capital


class Inflector:
    """Looks a form up; or else edits the lemma as the lemmas that end most like it were edited."""

    def __init__(self, seen: Iterable[tuple[Analysis, int]], choice: TraitChoice) -> None:
        counts: dict[tuple[str, Traits], Counter[str]] = defaultdict(Counter)
        for analysis, count in seen:
            if analysis.lemma:
                lemma, traits = as_inflected(analysis, choice)
                form = analysis.form.lstrip(MARK)
                if CAPITAL in traits:
                    form, traits = form[0].lower() + form[1:], traits[:-1]
                counts[lemma, traits][form] += count
        self.forms = {key: forms.most_common(1)[0][0] for key, forms in counts.items()}

    def __call__(self, lemma: str, traits: Traits) -> str:
        if traits[-1:] == (CAPITAL,):
            form = self(lemma, traits[:-1])
            return form[:1].upper() + form[1:]
        return self.forms.get((lemma, traits)) or self._guess(lemma, traits)

    def _guess(self, lemma: str, traits: Traits) -> str:
        if traits not in self._edits and self._edits:
            wanted = set(traits)
            return self(lemma, min(self._edits, key=lambda other: len(wanted ^ set(other))))
        for ending in _endings(lemma):
            for edit, _ in self._edits.get(traits, {}).get(ending, Counter()).most_common():
                if form := edit.apply(lemma):
                    return form
        return lemma

    @cached_property
    def _edits(self) -> dict[Traits, dict[str, Counter[Edit]]]:
        """How many lemmas take each edit, by their traits and their ending."""
        edits: dict[Traits, dict[str, Counter[Edit]]] = defaultdict(lambda: defaultdict(Counter))
        for (lemma, traits), form in self.forms.items():
            edit = Edit.between(lemma, form)
            for ending in _endings(lemma):
                edits[traits][ending][edit] += 1
        return edits


def _endings(word: str) -> list[str]:
    """From the longest to the empty one."""
    return [word[at:] for at in range(max(0, len(word) - _LONGEST_ENDING), len(word) + 1)]
