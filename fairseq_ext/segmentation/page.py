"""A self-contained HTML page of sentences as BPE and as DPE split them."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import accumulate
from typing import NamedTuple

_SHOWN = 0.02  # the least posterior at which a boundary that DPE passed over is drawn
_HEAD = """<!DOCTYPE html>
<html><meta charset="utf-8"><title>Segmentations</title>
<meta name="viewport" content="width=device-width">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em }
section { border-top: 1px solid #ccc; padding: .7em 0 }
.source, th, .legend { color: #555 } .source { margin: 0 0 .4em }
table { display: inline-table; border-collapse: collapse; margin: 0 .25em .5em 0 }
td, th { padding: 0 .25em; white-space: pre; text-align: left }
th { font-size: 75%; line-height: 2 }
.differs { background: #fff2cc }
i { font-style: normal; border-left: 2px solid #555; margin: 0 .15em }
i.dpe { border-color: #0b57d0 } i.passed { border-left: 2px dotted #0b57d0 }
sub { color: #0b57d0; font-size: 62%; line-height: 0; padding-left: .2em }
</style>
<h1>Segmentations</h1>
<p class="legend">Words are shaded where the two differ. <i class="dpe"><sub>93</sub></i> is a cut
in DPE's best segmentation, with the percentage of all segmentations, weighted by probability, that
cut there. <i class="passed"><sub>7</sub></i> is a cut that the best one does not make.</p>
"""


class Comparison(NamedTuple):
    source: str
    baseline: list[str]  # pieces, as from `text.Spelt.split`
    learned: list[str]
    posteriors: dict[int, float]  # of a cut before each offset in the pieces' joined text


def render(comparisons: Iterable[Comparison], baseline_name: str, note: str) -> Iterator[str]:
    yield _HEAD
    for comparison in comparisons:
        source = f'<p class="source">{escape(comparison.source)}</p>' if comparison.source else ""
        names = f"<table><tr><th>{escape(baseline_name)}<tr><th>DPE</table>"
        yield f"<section>{source}{names}{''.join(_words(comparison))}</section>\n"
    yield f'<p class="legend">{escape(note)}</p></html>\n'


def _words(comparison: Comparison) -> Iterator[str]:
    """A small table for each word, so that the two rows stay together as the line wraps."""
    text = "".join(comparison.learned)
    theirs, ours = (set(accumulate(map(len, p))) for p in (comparison.baseline, comparison.learned))
    start = 0
    for word in text.replace("▁", "\0▁").replace(" ", " \0").split("\0"):
        if not word:
            continue
        upper, lower, inside = "", "", set(range(start + 1, start + len(word)))
        for at, character in enumerate(word, start):
            if at in inside:
                upper += "<i></i>" * (at in theirs)
                posterior = comparison.posteriors.get(at, 0.0)
                if at in ours or posterior >= _SHOWN:
                    kind = "dpe" if at in ours else "passed"
                    lower += f'<i class="{kind}"><sub>{100 * posterior:.0f}</sub></i>'
            upper, lower = upper + escape(character), lower + escape(character)
        shaded = ' class="differs"' * bool((theirs ^ ours) & inside)
        yield f"<table{shaded}><tr><td>{upper}<tr><td>{lower}</table>"
        start += len(word)
