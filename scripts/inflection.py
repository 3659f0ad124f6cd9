"""Measures inflection on the held-out lemmas and traits that were never seen together.

    python scripts/inflection.py TRAIN.conllu[.gz] [HELD_OUT.conllu[.gz]]

Without a second file, every fifth sentence is held out. Only a lemma and a combination of traits
that the lemmatized vocabulary has each by itself count, since a model can write no others.
"""

import sys
from collections import Counter
from pathlib import Path

from fairseq_ext.corpus.formats import Format
from fairseq_ext.morphology.inflection import CAPITAL, Inflector, as_inflected
from fairseq_ext.morphology.lexicon import known_lemmas
from fairseq_ext.morphology.words import Analysis, TraitChoice


def main() -> None:
    train, *rest = (list(Format().read(Path(name))) for name in sys.argv[1:])
    held_out = rest[0] if rest else train[::5]
    if not rest:
        del train[::5]
    counts = Counter(token.lemma for sentence in train for token in sentence.tokens)
    lemmas, choice = set(known_lemmas(counts, min_count=5, most=32_000)), TraitChoice(None)
    seen, wanted = (
        Counter(
            Analysis(token.form.replace(" ", "▁"), token.lemma, token.traits)
            for sentence in sentences
            for token in sentence.tokens
            if token.lemma in lemmas
        )
        for sentences in (train, held_out)
    )
    inflect = Inflector(seen.items(), choice)
    combinations = {traits for _, traits in inflect.forms}
    total = right = unchanged = 0
    for analysis, count in wanted.items():
        lemma, traits = as_inflected(analysis, choice)
        plain = tuple(trait for trait in traits if trait != CAPITAL)
        if plain in combinations and (lemma, plain) not in inflect.forms:
            total += count
            right += count * (inflect(lemma, traits) == analysis.form)
            unchanged += count * (lemma.lower() == analysis.form.lower())
    print(f"{total:,} words: {right / total:.1%} right; the bare lemma, {unchanged / total:.1%}")


if __name__ == "__main__":
    main()
