"""A self-contained HTML page of dependency trees and their growth."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import accumulate
from unicodedata import east_asian_width

from fairseq_ext.corpus.sentence import Sentence, Tree
from fairseq_ext.trees.grammar import Grammar
from fairseq_ext.trees.nodes import COLUMNS, DEPTH, LABEL, NOTHING, PIECE

_LETTER, _LEVEL = 9, 22  # pixels: a letter's width, and the height between nested arcs
_HEAD = """<!DOCTYPE html>
<html><meta charset="utf-8"><title>Trees</title>
<meta name="viewport" content="width=device-width">
<style>
body { font: 16px/1.6 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em }
section { border-top: 1px solid #ccc; padding: .7em 0; overflow-x: auto }
text { text-anchor: middle; font: 15px monospace }
text.label { font: 11px system-ui, sans-serif; fill: #0b57d0 }
path { fill: none; stroke: #777 } path.tip { fill: #777 }
ol { margin: .5em 0 } li::marker, .legend { color: #555 }
i { font-style: normal; color: #0b57d0 } b { font-weight: normal; background: #fff2cc }
</style>
<h1>Trees</h1>
<p class="legend">Each step expands all the <i>[placeholders]</i> at once. The pieces that it has
just written are <b>shaded</b>.</p>
"""


def render(
    sentences: Iterable[tuple[Sentence, list[int]]], grammar: Grammar, symbols: Sequence[str]
) -> Iterator[str]:
    """Each sentence comes with its table of nodes, row after row."""
    yield _HEAD
    for sentence, table in sentences:
        rows = [table[at : at + COLUMNS] for at in range(0, len(table), COLUMNS)]
        depths = range(max(row[DEPTH] for row in rows) + 2)
        steps = (" ".join(_shown(row, d, grammar, symbols) for row in rows) for d in depths)
        forms = [token.form for token in sentence.tokens]
        drawing = "".join(_drawing(forms, sentence.tree)) if sentence.tree else ""
        yield f'<section>{drawing}<ol start="0"><li>{"<li>".join(steps)}</ol></section>\n'
    yield "</html>\n"


def _shown(row: list[int], depth: int, grammar: Grammar, symbols: Sequence[str]) -> str:
    if row[DEPTH] == depth:
        return f"<i>[{escape(grammar.labels[row[LABEL]])}]</i>"
    if row[DEPTH] > depth or row[PIECE] == NOTHING:
        return ""
    piece = escape(symbols[row[PIECE]])
    return f"<b>{piece}</b>" if row[DEPTH] == depth - 1 else piece


def _drawing(forms: list[str], tree: Tree) -> Iterator[str]:
    """The words on a line, under an arrow from each one's head."""
    sizes = (sum(1 + (east_asian_width(letter) in "WF") for letter in form) for form in forms)
    widths = [_LETTER * (max(n, len(name)) + 2) for n, name in zip(sizes, tree.labels, strict=True)]
    middles = [right - own / 2 for right, own in zip(accumulate(widths), widths, strict=True)]
    heights, over = {}, [0] * len(forms)  # of each word's arc, and of the arcs over each gap
    for word in sorted(range(len(forms)), key=lambda word: abs(word - tree.heads[word])):
        if tree.heads[word] >= 0:
            first, last = sorted((word, tree.heads[word]))
            heights[word] = max(over[first:last]) + 1
            over[first:last] = [heights[word]] * (last - first)
    top = max(over) + 1
    base = _LEVEL * top + 16
    yield f'<svg width="{sum(widths)}" height="{base + 24}">'
    for word, (form, x, head, label) in enumerate(zip(forms, middles, *tree, strict=True)):
        y = base - _LEVEL * heights.get(word, top)
        start = middles[head] + (5 if head < word else -5) if head >= 0 else x
        yield f'<path d="M{start} {base if head >= 0 else y}V{y}H{x}V{base}"/>'
        yield f'<path class="tip" d="M{x} {base}l-3 -6h6z"/>'
        yield f'<text class="label" x="{(start + x) / 2}" y="{y - 3}">{escape(label)}</text>'
        yield f'<text x="{x}" y="{base + 17}">{escape(form)}</text>'
    yield "</svg>"
