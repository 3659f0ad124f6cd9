"""Measures of generated text and trees, for scripts/multi30k_expansion.sh."""

import argparse
import re
from itertools import accumulate, cycle
from pathlib import Path
from statistics import mean

from sacrebleu.metrics import BLEU

from fairseq_ext.corpus.formats import Format
from fairseq_ext.corpus.sentence import Sentence
from fairseq_ext.corpus.text import read_lines


def arcs(sentence: Sentence) -> dict[tuple[int, int], tuple[tuple[int, int] | None, str]]:
    """Each token's head and label. A token is its characters, as two tools may split apart."""
    stops = list(accumulate(len(token.form) for token in sentence.tokens))
    spans = list(zip([0, *stops], stops, strict=False))
    rows = zip(spans, *(sentence.tree or ((), ())), strict=True)
    return {span: (spans[head] if head >= 0 else None, label) for span, head, label in rows}


def agreement(generated: Path, parsed: Path) -> None:
    trees = zip(*(map(arcs, Format().read(path)) for path in (generated, parsed)), strict=True)
    pairs = [
        [(arc, theirs.get(span, (0, 0))) for span, arc in ours.items()] for ours, theirs in trees
    ]
    tokens = [pair for sentence in pairs for pair in sentence]
    print(f"same head {mean(a[0] == b[0] for a, b in tokens):.1%}", end=", ")
    print(f"and label {mean(a == b for a, b in tokens):.1%}", end=", ")
    print(f"whole tree {mean(all(a == b for a, b in sentence) for sentence in pairs):.1%}")


def mean_bleu(samples: list[str], references: list[str]) -> float:
    """The mean BLEU-5 of a sample, with all the references as its own."""
    metric = BLEU(max_ngram_order=5, references=[[line] for line in references])
    return mean(metric.corpus_score([sample], None).score for sample in samples)


def diversity(test_set: Path, picture: Path, *runs: Path) -> None:
    """``runs`` are files of samples, named MODEL-TEMPERATURE.txt."""
    from matplotlib.figure import Figure

    references = [sentence.text for sentence in Format().read(test_set)]
    curves: dict[str, list[tuple[float, float, str]]] = {}
    for path in runs:
        model, temperature = re.split(r"-(?=[\d.]+$)", path.stem)
        lines = list(read_lines(path))
        point = mean_bleu(lines[::2], references), mean_bleu(lines[::2], lines[1::2])
        curves.setdefault(model, []).append((*point, temperature))
        print(f"{model:16}{temperature:>5}  BLEU {point[0]:5.1f}  self-BLEU {point[1]:5.1f}")
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    for (model, points), offset in zip(curves.items(), cycle([(5, -10), (-16, 5)])):
        (line,) = axes.plot(*list(zip(*points, strict=True))[:2], marker="o", label=model)
        for x, y, temperature in points:
            axes.annotate(
                temperature,
                (x, y),
                offset,
                textcoords="offset points",
                fontsize=8,
                color=line.get_color(),
            )
    axes.set_xlabel("BLEU-5 against the test set (higher is better)")
    axes.set_ylabel("self-BLEU-5 (lower is more varied)")
    axes.legend(title="points are temperatures")
    figure.savefig(picture)


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (agreement, diversity)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("paths", nargs="+", type=Path)
    args = parser.parse_args()
    measures[args.measure](*args.paths)
