"""The report's pictures: the curves as SVG, and each grid as a coloured table."""

import io
import warnings
from collections.abc import Iterator
from html import escape

import numpy as np

from fairseq_ext.compat.grid import Grid
from fairseq_ext.compat.study import Study
from fairseq_ext.errors import extra

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "compat", "text.parse_math": False}
_PANELS = {
    "absolute_rate": "Absolute rate, with the fitted curve",
    "relative_rate": "Relative rate",
    "pieces_per_word": "Pieces per word",
    "renyi_efficiency": "Rényi efficiency",
    "bits_mean": "Bits a piece: mean",
    "bits_variance": "Bits a piece: variance",
}


def curves(study: Study) -> str:
    """Each measure against the size. A language's line starts at its characters."""
    series = [(one.name, [one.smallest, *one.rates], one.curve) for one in study.languages]
    series += [(name, [rates], None) for name, rates in study.segmented.items()]
    with extra("matplotlib.style").context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        figure = extra("matplotlib.figure").Figure((11, 6.2), layout="constrained")
        for axes, (key, title) in zip(figure.subplots(2, 3).flat, _PANELS.items(), strict=True):
            lines = []
            for _, points, curve in series:
                sizes, values = ([getattr(p, name) for p in points] for name in ("size", key))
                curve = curve if key == "absolute_rate" else None
                lines += axes.plot(sizes, values, "o" if curve else "o-", markersize=4)
                if curve:
                    between = np.geomspace(sizes[0], sizes[-1])
                    axes.plot(between, curve.rate(between), color=lines[-1].get_color())
            axes.set(title=title, xscale="log", xlabel="vocabulary size")
            if key in ("relative_rate", "pieces_per_word"):
                axes.set_yscale("log")
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:,g}")
                axis.set_minor_formatter("")
                if axis.get_scale() == "log":
                    steps = (1, 2, 5) if axis is axes.yaxis else (1, 3)
                    axis.set_major_locator(extra("matplotlib.ticker").LogLocator(subs=steps))
            axes.grid(alpha=0.3)
        names = [name for name, *_ in series]
        figure.legend(lines, names, loc="outside upper center", ncols=4, frameon=False)
        figure.savefig(
            svg := io.StringIO(),
            format="svg",
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    return "<svg" + svg.getvalue().partition("<svg")[2]


def heatmap(grid: Grid, chosen: tuple[int, int] | None) -> Iterator[str]:
    """Darker is better. The gap is shaded by its logarithm, since it spans orders of magnitude."""
    merit = -np.log(grid.mean + 0.01) if grid.measure == "gap" else grid.mean
    shades = (merit - merit.min()) / (np.ptp(merit) or 1)
    stars = np.char.add(
        *(
            np.where(grid.equal_rates("absolute"), "★", ""),
            np.where(grid.equal_rates("relative"), "☆", ""),
        )
    )
    ties = grid.within_noise(chosen) if chosen else np.zeros_like(stars, bool)
    rows, columns = grid.rows, grid.columns
    yield f'<table class="grid"><tr><th><th colspan="{len(columns.sizes)}">{escape(columns.name)}'
    yield f"<tr><th>{escape(rows.name)}" + "".join(f"<th>{size:,}" for size in columns.sizes)
    for row, size in enumerate(rows.sizes):
        yield f"<tr><th>{size:,}"
        for cell in ((row, column) for column in range(len(columns.sizes))):
            kind = "chosen" if cell == chosen else "tie" if ties[cell] else ""
            ink = "#fff" if shades[cell] > 0.58 else "#000"
            colours = f"color:{ink};background:hsl(212 70% {97 - 72 * shades[cell]:.0f}%)"
            noise = "" if grid.deviation is None else f"± {grid.deviation[cell]:.3f}"
            yield f'<td class="{kind}" style="{colours}">{stars[cell]} {grid.mean[cell]:.3f}'
            yield f"<small>{noise}</small>"
    yield "</table>"
