"""A self-contained HTML page of sentences under each vocabulary."""

from collections.abc import Iterable, Iterator
from html import escape

from fairseq_ext.morphology.factors import Factors
from fairseq_ext.morphology.lexicon import Lexicon, Spans
from fairseq_ext.morphology.vocabularies import LinguisticVocabulary, parse
from fairseq_ext.morphology.words import TraitChoice

_HEAD = """<!DOCTYPE html>
<html><meta charset="utf-8"><title>Vocabularies</title>
<meta name="viewport" content="width=device-width">
<style>
body { font: 16px/1.4 system-ui, sans-serif; margin: 2em } h2 { font-size: 100% }
div { overflow-x: auto } table { border-collapse: collapse } th, p { color: #555; text-align: left }
td, th { border-top: 1px solid #ddd; padding: .3em .5em; vertical-align: top; white-space: nowrap }
b { display: inline-block; vertical-align: top; font-weight: normal; margin-right: .2em;
    padding: .1em .3em; border-radius: .25em; background: #dbe8ff } b.piece { background: #eee }
small { display: block; font-size: 68%; color: #0b57d0 }
</style>
<h1>Vocabularies</h1>
<p>Each box is one position of a model's input. Grey ones are plain pieces, which a word falls back
to when a vocabulary lacks it.</p>
"""


def render(
    sentences: Iterable[tuple[str, list[str], Spans]], lexicon: Lexicon, choice: TraitChoice
) -> Iterator[str]:
    """The page for sentences given as their text, their pieces and their words."""
    spellers = {k: LinguisticVocabulary(k, lexicon, choice).spell for k in ("lemmatized", "morph")}
    factors = Factors("sparse", lexicon, choice, lambda _: [])
    known = set(factors.symbols)
    yield _HEAD
    for text, pieces, spans in sentences:
        rows = {name: f"<tr><th>{name}" for name in ("subword", *spellers, "sparse factors")}
        start = 0
        for analysis, size in spans:
            plain = "".join(
                f'<b class="piece">{escape(p)}</b>' for p in pieces[start : start + size]
            )
            boxes = {k: [_box(*parse(s)) for s in spell(analysis)] for k, spell in spellers.items()}
            if names := [name for name in factors.names(analysis) if name in known]:
                boxes["sparse factors"] = [_box(analysis.lemma, names[1:])]
            for name in rows:
                rows[name] += "<td>" + ("".join(boxes.get(name, ())) or plain)
            start += size
        yield f"<h2>{escape(text)}</h2><div><table>{''.join(rows.values())}</table></div>\n"
    yield "</html>\n"


def _box(text: str, traits: Iterable[str] | None) -> str:
    return f"<b>{escape(text)}{''.join(f'<small>{escape(t)}</small>' for t in traits or ())}</b>"
