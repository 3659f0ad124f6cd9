"""A block of rows, and its softmax, a cache-sized tile at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.lattice.cpu.powers import exponentiate
from fairseq_ext.products import in_usual_rows, product

COLUMNS = 512
_ABSENT = -1e30  # in place of -inf, which could not be a row's top


class Tile(NamedTuple):
    """`COLUMNS` logits of each row, without the arcs'. The rows are padded, as `Block`'s are."""

    pieces: slice
    powers: Tensor  # [R, C], exp(logits - top)
    top: Tensor  # [R, 1]
    mass: Tensor  # [R, 1], the sum of the powers


class Block:
    """Some rows of ``hidden @ weight.T``, with products in ``weight``'s type.

    The arcs' logits are never rounded to that type, and nor are their gradients, whose two terms
    nearly cancel. So they stand apart from the tiles, in a list that is sorted by piece.
    """

    def __init__(self, hidden: Tensor, weight: Tensor, arcs: Tensor, rows: Tensor) -> None:
        self.rows, self.weight = rows, weight
        self.operand = in_usual_rows(hidden.index_select(0, rows).to(weight.dtype))
        self.states = self.operand.to(torch.promote_types(weight.dtype, torch.float32))
        arcs = arcs.index_select(0, rows)
        row, k = (arcs >= 0).nonzero(as_tuple=True)
        self.piece, order = arcs[row, k].long().sort(stable=True)
        self.row, self.k = row[order], k[order]
        # Two arcs of one row may name the same piece, which must count once.
        self.repeats = (arcs.index_select(0, self.row) == self.piece[:, None]).sum(1)
        self.embeddings = weight.index_select(0, self.piece).to(self.states.dtype)
        self._kept: list[Tile] = []

    def score(self) -> tuple[Tensor, Tensor]:
        """The arcs' log-probabilities, and each row's logsumexp."""
        logits = self.states.index_select(0, self.row).mul_(self.embeddings).sum(1)
        tops, masses = zip(*((tile.top, tile.mass) for tile in self.tiles()), strict=True)
        top = torch.cat(tops, 1)
        highest = top.amax(1).scatter_reduce_(0, self.row, logits, "amax")
        mass = top.sub_(highest[:, None]).exp_().mul_(torch.cat(masses, 1)).sum(1)
        mass.index_add_(0, self.row, (logits - highest[self.row]).exp_() / self.repeats)
        normalisers = highest + mass.log_()
        return logits - normalisers[self.row], normalisers[: len(self.rows)]

    def tiles(self) -> Iterator[Tile]:
        return iter(self._kept) if self._kept else self._computed()

    def nbytes(self) -> int:
        return len(self.operand) * len(self.weight) * self.weight.element_size()

    def keep(self) -> None:
        """Hold the tiles, so that `tiles` need not compute them each time."""
        # numpy asks for huge pages. Faulting in small ones can cost as much as the product.
        memory = torch.from_numpy(np.empty(self.nbytes(), np.uint8)).view(self.weight.dtype)
        places = memory.split(len(self.operand) * COLUMNS)
        for place, tile in zip(places, self._computed(), strict=True):
            self._kept.append(tile._replace(powers=place.view_as(tile.powers).copy_(tile.powers)))

    def _computed(self) -> Iterator[Tile]:
        slabs = [slice(start, start + COLUMNS) for start in range(0, len(self.weight), COLUMNS)]
        counts = (self.piece // COLUMNS).bincount(minlength=len(slabs)).tolist()
        arcs = self.row.split(counts), (self.piece % COLUMNS).split(counts)
        for pieces, row, column in zip(slabs, *arcs, strict=True):
            tile = product(self.operand, self.weight[pieces])
            tile[row, column] = _ABSENT
            yield Tile(pieces, tile, *exponentiate(tile))
