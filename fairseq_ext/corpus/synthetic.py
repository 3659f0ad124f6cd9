"""A synthetic language pair for trying things out. Neither language is real.

Nouns inflect for number, and in ``xs`` for case. Adjectives agree with their noun, and verbs, which
have a tense, with their subject. ``xs`` puts the verb last, the adjective before the noun and a
compound's modifier first; ``xt`` puts the verb second, and turns the other two around.

Every sentence has exactly one translation, so a model that has learned the grammar scores 100.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fairseq_ext.corpus.output import new_folder

LANGUAGES = ("xs", "xt")
_STEM_COUNTS = {"NOUN": 24, "ADJ": 8, "VERB": 10}
_SUFFIXES = {
    "xs": {"Number=Plur": "en", "Case=Acc": "üm", "Tense=Past": "it"},
    "xt": {"Number=Plur": "os", "Tense=Past": "ab"},
}
_LETTERS = {"xs": ("bdgkrtvz", "aeiuä"), "xt": ("cflmnps", "aeiou")}


@dataclass(eq=False)
class Word:
    stems: list[str]
    part_of_speech: str
    traits: dict[str, str]
    relation: str
    suffixes: list[str]
    head: "Word | None" = None

    @property
    def morphs(self) -> list[str]:
        return self.stems + self.suffixes


def _invent_stems(language: str) -> dict[str, list[str]]:
    consonants, vowels = _LETTERS[language]
    syllables = [consonant + vowel for consonant in consonants for vowel in vowels]
    stems = [a + b[0] for a in syllables for b in syllables[:: len(vowels)] if a[0] != b[0]]
    random.Random(language).shuffle(stems)
    supply = iter(stems)
    return {part: list(islice(supply, count)) for part, count in _STEM_COUNTS.items()}


_STEMS = {language: _invent_stems(language) for language in LANGUAGES}


def _word(language: str, part: str, meanings: list[int], relation: str, **traits: str) -> Word:
    if language == "xt":
        traits.pop("Case", None)
        meanings = meanings[::-1]
    marks = (_SUFFIXES[language].get(f"{name}={value}") for name, value in traits.items())
    stems = [_STEMS[language][part][meaning] for meaning in meanings]
    return Word(stems, part, traits, relation, [mark for mark in marks if mark])


def _noun_phrase(
    language: str, rng: random.Random, verb: Word, relation: str, **traits: str
) -> list[Word]:
    def meanings(part: str, count: int) -> list[int]:
        return rng.sample(range(_STEM_COUNTS[part]), count)

    noun = _word(language, "NOUN", meanings("NOUN", rng.choice([1, 1, 1, 2])), relation, **traits)
    noun.head = verb
    if rng.random() < 0.5:
        return [noun]
    adjective = _word(language, "ADJ", meanings("ADJ", 1), "amod", **traits)
    adjective.head = noun
    return [adjective, noun] if language == "xs" else [noun, adjective]


def sentence(language: str, meaning: int) -> list[Word]:
    """The words that say ``meaning``: any number stands for the same thing in both languages."""
    rng = random.Random(meaning)
    doer, done_to = rng.choices(["Sing", "Plur"], k=2)
    action, tense = rng.randrange(_STEM_COUNTS["VERB"]), rng.choice(["Pres", "Past"])
    verb = _word(language, "VERB", [action], "root", Tense=tense, Number=doer)
    subject = _noun_phrase(language, rng, verb, "nsubj", Number=doer, Case="Nom")
    object_ = _noun_phrase(language, rng, verb, "obj", Number=done_to, Case="Acc")
    rest = [*object_, verb] if language == "xs" else [verb, *object_]
    return [*subject, *rest, Word(["."], "PUNCT", {}, "punct", [], verb)]


def as_text(words: list[Word]) -> str:
    return " ".join("".join(word.morphs) for word in words[:-1]) + "."


def as_conllu(words: list[Word], name: str) -> str:
    lines = [f"# sent_id = {name}", f"# text = {as_text(words)}"]
    for number, word in enumerate(words, 1):
        traits = "|".join(f"{name}={value}" for name, value in sorted(word.traits.items()))
        head = words.index(word.head) + 1 if word.head else 0
        misc = f"MSeg={'-'.join(word.morphs)}" + "|SpaceAfter=No" * (word is words[-2])
        columns = [number, "".join(word.morphs), "".join(word.stems), word.part_of_speech, "_"]
        columns += [traits or "_", head, word.relation, "_", misc]
        lines.append("\t".join(map(str, columns)))
    return "\n".join(lines) + "\n"


def _new_meanings(seed: int) -> Iterator[int]:
    """Meanings whose sentences never repeat, so that held-out ones are really unseen."""
    rng, seen = random.Random(seed), set()
    while True:
        meaning = rng.getrandbits(63)
        if (text := as_text(sentence("xs", meaning))) not in seen:
            seen.add(text)
            yield meaning


def write_corpus(folder: Path, sizes: dict[str, int], *, seed: int, conllu: bool) -> None:
    """Write ``SPLIT.xs`` and ``SPLIT.xt`` for each split, and their treebanks on request."""
    supply = _new_meanings(seed)
    with new_folder(folder) as draft:
        (draft / "README").write_text("Synthetic text in two invented languages.\n", "utf-8")
        for split, size in sizes.items():
            meanings = list(islice(supply, size))
            for language in LANGUAGES:
                with open(draft / f"{split}.{language}", "w", encoding="utf-8") as file:
                    file.writelines(as_text(sentence(language, m)) + "\n" for m in meanings)
                if conllu:
                    with open(draft / f"{split}.{language}.conllu", "w", encoding="utf-8") as file:
                        for number, meaning in enumerate(meanings, 1):
                            name = f"synthetic-{split}-{number}"
                            print(as_conllu(sentence(language, meaning), name), file=file)
