"""The conclusions in words, and the `prepare` commands that act on them."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from fairseq_ext.compat.grid import Grid, Language
from fairseq_ext.compat.study import Study
from fairseq_ext.corpus.formats import Format
from fairseq_ext.errors import InputError


def size_for_rate(language: Language, rate: float) -> str:
    """By the curve, and by the measurements on either side, which the curve may miss."""
    start = f"{language.name} reaches an absolute rate of {rate:g}"
    if (curve := language.curve) is None:
        return f"{start} at an unknown size: a curve needs two sizes."
    if (size := curve.size(rate)) is None:
        return f"{start} at no size by its curve, which levels off at {curve.a:.3f}."
    start += f" at size {size:,} by its curve"
    points = sorted((r.absolute_rate, r.size) for r in (language.smallest, *language.rates))
    rates, sizes = np.log(points).T
    if np.log(rate) < rates[0]:
        return f"{start}, beyond the rates measured."
    return f"{start}, and {np.exp(np.interp(np.log(rate), rates, sizes)):,.0f} by interpolation."


def conclusions(study: Study) -> Iterator[str]:
    """How far to trust the recommended sizes, and then the sizes."""
    sizes = study.recommended
    for grid in study.deciding:
        yield " ".join(_verdict(grid, grid.cell(sizes)))
        if len(grid.rows.sizes) > 1:
            partners = _pairs(grid, enumerate(grid.cost.argmin(1)))
            yield f"If {grid.rows.name}'s size is already settled, the best pairs are {partners}."
    for language in study.languages:
        size = sizes[language.name]
        if len(language.sizes) > 1 and size in (language.sizes[0], language.sizes[-1]):
            yield f"{size:,} is at the edge of the sizes measured for {language.name}."
    if not _is_parallel(study):
        counts = ", ".join(f"{one.name} has {one.lines:,}" for one in study.languages)
        yield f"The files differ in their number of lines ({counts}), so each is prepared alone."
    if study.options.subword_type == "wordpiece":
        yield "prepare has no WordPiece, so the command learns BPE, its nearest relative."
    yield "Recommended sizes: " + ", ".join(f"{name} {size}" for name, size in sizes.items())


def _verdict(grid: Grid, cell: tuple[int, int]) -> Iterator[str]:
    measure = "the gap is" if grid.measure == "gap" else "hits at 10 are"
    yield f"{grid.rows.name} and {grid.columns.name}: {measure} {grid.mean[cell]:.3g}"
    if (deviation := grid.deviation) is None:
        yield "with one seed, so the noise is unknown."
        return
    yield f"± {deviation[cell]:.2g} over {len(grid.scores)} seeds."
    ties = grid.within_noise(cell)
    ties[cell] = False
    if ties.size == 1:
        yield "No other pair of sizes was measured."
    elif ties.sum() == ties.size - 1:
        yield "All the grid's differences from it are within the noise between seeds,"
        yield "so it gives no reason to prefer these sizes."
    elif ties.any():
        yield "Within the noise between seeds, these do as well:"
        yield f"{_pairs(grid, np.argwhere(ties))}."
    else:
        yield "Every other pair of sizes differs from it by more than the seeds do."


def _pairs(grid: Grid, cells: Iterable[tuple[int, int]]) -> str:
    return ", ".join(
        f"{grid.rows.sizes[row]}/{grid.columns.sizes[column]}" for row, column in cells
    )


def prepare_commands(study: Study, links: Path) -> Iterator[str]:
    """One command for the first language with each other; or, if not parallel, one a language."""
    sizes, prefix = study.recommended, _prefix(study, links)
    kind = "unigram" if study.options.subword_type == "unigram" else "bpe"

    def command(names: list[str], *options: str) -> str:
        for side, name in zip(("source", "target"), names, strict=False):
            options += (f"-{side[0]}", name, f"--{side}-vocab-size", str(sizes[name]))
        rest = [
            "--subword-type",
            kind,
            "--trainpref",
            prefix,
            "--destdir",
            f"data.{'-'.join(names)}",
        ]
        return shlex.join(["fairseq-ext", "prepare", *options, *rest])

    first, *others = sizes
    if _is_parallel(study):
        return (command([first, other]) for other in others)
    return (command([name], "--only-source") for name in sizes)


def _is_parallel(study: Study) -> bool:
    return len({language.lines for language in study.languages}) == 1


def _prefix(study: Study, links: Path) -> str:
    """A P for which `prepare` finds each file as P.LANG: their own, or else that of new links."""
    name, path = next(iter(study.files.items()))
    own = str(path).rpartition(f".{name}")[0]
    with suppress(InputError):
        if all(Format().find(f"{own}.{name}") == path for name, path in study.files.items()):
            return own
    targets = {name: path.resolve() for name, path in study.files.items()}
    links.mkdir(exist_ok=True)
    for stale in filter(Path.is_symlink, links.glob("train.*")):
        stale.unlink()
    for name, path in study.files.items():
        ending = "".join(s for s in path.suffixes[-2:] if s in (".conllu", ".gz"))
        (links / f"train.{name}{ending}").symlink_to(targets[name])
    return str(links / "train")
