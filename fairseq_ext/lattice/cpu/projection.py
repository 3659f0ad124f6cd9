"""The output projection, a cache-sized tile of logits at a time.

Tiles are in base 2, because torch's ``exp2`` is several times as fast as its ``exp``.
`backend.Backend` describes each function.
"""

import math

import torch
from torch import Tensor

from fairseq_ext.lattice.backend import LogitGradient
from fairseq_ext.products import in_usual_rows, product

ROWS, COLUMNS = 2048, 1024
_LOG2_E = math.log2(math.e)


def project(hidden: Tensor, weight: Tensor, arcs: Tensor) -> tuple[Tensor, Tensor]:
    weight = weight.to(torch.promote_types(weight.dtype, torch.float32))
    scores, normalisers = weight.new_full(arcs.shape, -math.inf), weight.new_zeros(len(arcs))
    for rows in _blocks((arcs >= 0).any(1).nonzero()[:, 0]):
        states = hidden[rows].to(weight.dtype)
        scaled, partial = in_usual_rows(states * _LOG2_E), []
        for columns in weight.split(COLUMNS):
            logits = product(scaled, columns)
            top = logits.amax(1, keepdim=True)
            partial.append(logits.sub_(top).exp2_().sum(1).log2_() + top[:, 0])
        normalisers[rows] = normaliser = (torch.stack(partial) / _LOG2_E).logsumexp(0)[: len(rows)]
        row, k, piece = _listed(arcs[rows])
        arc_logits = states.index_select(0, row).mul_(weight.index_select(0, piece)).sum(1)
        scores[rows[row], k] = arc_logits - normaliser[row]
    return scores, normalisers


def gradients(hidden: Tensor, weight: Tensor, logits: LogitGradient) -> tuple[Tensor, Tensor]:
    weight = weight.to(logits.scores.dtype)
    of_hidden, of_weight = torch.zeros_like(hidden), torch.zeros_like(weight)
    uniform = logits.smoothing / len(weight)
    for rows in _blocks(logits.order[: int(logits.kept)]):
        states, row_weights = hidden[rows].to(weight.dtype), logits.row_weights[rows, None]
        scaled = in_usual_rows(states * _LOG2_E)
        shift = in_usual_rows(logits.normalisers[rows, None] * _LOG2_E)
        weighted = in_usual_rows(states * row_weights).T.contiguous()  # [D, rows]
        of_states = torch.zeros_like(scaled)
        for columns, of_columns in zip(
            weight.split(COLUMNS), of_weight.split(COLUMNS), strict=True
        ):
            softmax = product(scaled, columns).sub_(shift).exp2_()
            if uniform:
                softmax -= uniform
            of_states += product(softmax, columns.T)
            of_columns += product(weighted, softmax.T).T
        of_states = of_states[: len(rows)] * row_weights
        row, k, piece = _listed(logits.arcs[rows])
        arc_weights = -logits.arc_weights[rows[row], k, None]
        of_states.index_add_(0, row, weight.index_select(0, piece).mul_(arc_weights))
        of_weight.index_add_(0, piece, states.index_select(0, row).mul_(arc_weights))
        of_hidden[rows] = of_states.to(hidden.dtype)
    return of_hidden, of_weight.to(hidden.dtype)


def _blocks(rows: Tensor) -> tuple[Tensor, ...]:
    return rows.split(ROWS) if len(rows) else ()


def _listed(arcs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The row, column and piece of each arc that exists."""
    row, k = (arcs >= 0).nonzero(as_tuple=True)
    return row, k, arcs[row, k].long()
