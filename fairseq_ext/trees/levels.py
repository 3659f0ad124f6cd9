"""From tables of nodes to the decoder's input at each step, in compiled code."""

from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from fairseq_ext.compiled import compiled
from fairseq_ext.folder.binary import PAD
from fairseq_ext.trees.nodes import DEPTH, HEAD, LABEL, NOTHING, PIECE, Forest


class Levels(TypedDict):
    """``N`` positions, of which ``P`` are placeholders. A level is one step's sequence.

    For self-attention, levels stand end to end in ``[R, T]``. For attention to the source, a
    sentence's positions are one row of ``[B, widths[0]]``, or its placeholders of ``widths[1]``.
    """

    # A piece, or for a placeholder its head's; 0, or 1 + a placeholder's label; the position;
    # 0, or 1 + the head's position; the slot in [R, T]; and the slot in the sentence's row.
    positions: Tensor  # [6, N]
    placeholders: Tensor  # [3, P]: the index among the N, the slot in the sentence's row, the node
    # The first and last column of each position's level, and of its descendants.
    spans: Tensor  # [4, R, T]
    widths: list[int]


def build_levels(
    forest: Forest, owners: np.ndarray, sentences: int, depth: int | None = None
) -> Levels:
    """Every level of each table, or the one at ``depth`` if it has a placeholder.

    Args:
        owners: each table's sentence, from 0 to ``sentences``.
    """
    *arrays, widths = _levels(*forest, owners, sentences, -1 if depth is None else depth)
    positions, placeholders, spans = map(torch.from_numpy, arrays)
    return Levels(positions=positions, placeholders=placeholders, spans=spans, widths=list(widths))


@compiled()
def _stands_in(node: np.ndarray, depth: int) -> bool:
    return node[DEPTH] == depth or (node[DEPTH] < depth and node[PIECE] != NOTHING)


@compiled()
def _sizes(nodes: np.ndarray, offsets: np.ndarray, only: int) -> np.ndarray:
    """For each level: its table and depth, and how many positions and placeholders it has."""
    levels = []
    for table in range(len(offsets) - 1):
        own = nodes[offsets[table] : offsets[table + 1]]
        for depth in range(max(only, 0), only + 1 if only >= 0 else len(own)):
            size = placeholders = 0
            for node in own:
                size += _stands_in(node, depth)
                placeholders += node[DEPTH] == depth
            if not placeholders:
                break
            levels.append((table, depth, size, placeholders))
    return np.array(levels, np.int64).reshape(-1, 4)


@compiled()
def _levels(
    nodes: np.ndarray, offsets: np.ndarray, owners: np.ndarray, sentences: int, only: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[int, int]]:
    levels = _sizes(nodes, offsets, only)
    width, used = levels[:, 2].max(), np.zeros((2, sentences), np.int64)
    slots, slot = np.empty(len(levels), np.int64), 0
    for level, (table, _, size, count) in enumerate(levels):
        if slot % width + size > width:
            slot += -slot % width
        slots[level], slot = slot, slot + size
        used[0, owners[table]] += size
        used[1, owners[table]] += count
    widths = used[0].max(), used[1].max()

    positions = np.zeros((6, used[0].sum()), np.int64)
    placeholders = np.empty((3, used[1].sum()), np.int64)
    spans = np.empty((4, -(-slot // width), width), np.int64)
    spans[:] = np.arange(width)  # padding sees itself
    place, used[:], n, p = np.empty(len(nodes), np.int64), 0, 0, 0
    for level, (table, depth, size, _) in enumerate(levels):
        start, owner = offsets[table], owners[table]
        row, first = divmod(slots[level], width)
        members = [i for i in range(start, offsets[table + 1]) if _stands_in(nodes[i], depth)]
        for position, i in enumerate(members):
            place[i] = position
        spans[0, row, first : first + size] = first
        spans[1, row, first : first + size] = first + size - 1
        for position, i in enumerate(members):
            head = start + nodes[i, HEAD] - 1
            positions[0, n], positions[2, n] = nodes[i, PIECE], position
            positions[3, n] = place[head] + 1 if head >= start else 0
            positions[4, n] = slots[level] + position
            positions[5, n] = owner * widths[0] + used[0, owner]
            if nodes[i, DEPTH] == depth:
                positions[0, n] = nodes[head, PIECE] if head >= start else PAD
                positions[1, n] = 1 + nodes[i, LABEL]
                placeholders[0, p], placeholders[2, p] = n, i
                placeholders[1, p] = owner * widths[1] + used[1, owner]
                used[1, owner] += 1
                p += 1
            while head >= start:
                above = first + place[head]
                spans[2, row, above] = min(spans[2, row, above], first + position)
                spans[3, row, above] = max(spans[3, row, above], first + position)
                head = start + nodes[head, HEAD] - 1
            used[0, owner] += 1
            n += 1
    return positions, placeholders, spans, widths
