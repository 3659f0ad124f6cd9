"""Translation quality and loss over the sentences whose source has each trait."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sacrebleu.metrics import BLEU, CHRF
from tqdm import tqdm

from fairseq_ext.annotated.stored import StoredWords
from fairseq_ext.annotated.translator import Translator
from fairseq_ext.errors import InputError
from fairseq_ext.folder.annotation import load_lexicon
from fairseq_ext.morphology.words import TraitChoice
from fairseq_ext.plugin.stored import find_parts, open_side

ALL = "all"


class Row(NamedTuple):
    trait: str
    sentences: int
    bleu: float
    chrf: float
    bits_per_piece: float  # of the stored reference, so that any two models compare


def report(
    translator: Translator, folder: Path, split: str, choice: TraitChoice, least: int
) -> Iterator[Row]:
    """A row for the whole set, then one for each trait that at least ``least`` sentences have."""
    languages = translator.task.cfg.source_lang, translator.task.cfg.target_lang
    (source,), (target,) = (find_parts(folder, split, language, False) for language in languages)
    lexicon, references = load_lexicon(folder, languages[0]), open_side(folder, target)[0]
    choice.require_among({trait for analysis in lexicon.analyses for trait in analysis.traits})
    if not StoredWords.exist(folder / source.stem):
        raise InputError(f"{folder / source.stem} has no annotation")
    words = StoredWords(folder / source.stem, lexicon)

    groups = defaultdict(list)
    for batch in tqdm(translator.batches(split), "translating", unit=" batches", disable=None):
        for number, *result in translator.results(batch):
            traits = {trait for word in words[number] for trait in choice.of(word.analysis)}
            for name in (ALL, *traits):
                groups[name].append([*result, len(references[number])])
    for name in (ALL, *sorted(n for n in groups if n != ALL and len(groups[n]) >= least)):
        outputs, wanted, losses, pieces = zip(*groups[name], strict=True)
        bleu, chrf = (m.corpus_score(outputs, [wanted]).score for m in (BLEU(), CHRF()))
        yield Row(name, len(outputs), bleu, chrf, sum(losses) / sum(pieces) / math.log(2))
