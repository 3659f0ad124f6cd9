"""One step of generation: choosing for all of a table's placeholders, and expanding them."""

import numpy as np

from fairseq_ext.compiled import compiled
from fairseq_ext.trees.grammar import LATER_PIECES, Grammar
from fairseq_ext.trees.nodes import DEPTH, EXPANSION, HEAD, LABEL, LATER, NOTHING, PIECE, Forest


def grow(grammar: Grammar, forest: Forest, depth: int) -> Forest:
    """Give the nodes at ``depth``, which have been chosen for, their placeholders."""
    return Forest(*_grow(grammar.table, *forest, depth))


@compiled()
def _grow(
    expansions: np.ndarray, nodes: np.ndarray, offsets: np.ndarray, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    places, ends = np.empty(len(nodes), np.int64), np.zeros(len(nodes) + 1, np.int64)
    for i, node in enumerate(nodes):
        before = after = 0
        if node[DEPTH] == depth:
            before, after = expansions[node[EXPANSION], :2]
            after += node[LATER]
            if node[PIECE] == NOTHING:  # a group stands before all its members
                before, after = 0, before + after
        places[i], ends[i + 1] = ends[i] + before, ends[i] + before + 1 + after
    grown = np.zeros((ends[-1], nodes.shape[1]), np.int32)
    for table in range(len(offsets) - 1):
        start = offsets[table]
        for i in range(start, offsets[table + 1]):
            node, head = nodes[i], 0
            if node[HEAD]:
                head = places[start + node[HEAD] - 1] - ends[start] + 1
            grown[places[i]], grown[places[i], HEAD] = node, head
            if node[PIECE] != NOTHING:
                head = places[i] - ends[start] + 1
            label = 2
            for at in range(ends[i], ends[i + 1]):
                if at != places[i]:
                    grown[at, LABEL], grown[at, HEAD], grown[at, DEPTH] = (
                        LATER_PIECES,
                        head,
                        depth + 1,
                    )
                    grown[at, PIECE] = -1
                    if not 0 < at - places[i] <= node[LATER]:
                        grown[at, LABEL] = expansions[node[EXPANSION], label]
                        label += 1
    return grown, ends[offsets]


@compiled()
def best_combinations(
    gains: np.ndarray, counts: np.ndarray, wanted: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best ways to take one option for each of a table's placeholders.

    Args:
        gains: ``[P, options]``, for the placeholders of all tables.
        counts: how many placeholders each table has.

    Returns:
        The sums ``[tables, wanted]``, best first, and the options ``[P, wanted]`` that make them.
    """
    sums = np.full((len(counts), wanted), -np.inf)
    picks, back = np.zeros((2, len(gains), wanted), np.int64)
    stop = 0
    for table, count in enumerate(counts):
        if count:
            sums[table, 0] = 0.0
        stop += count
        for p in range(stop - count, stop):
            joint = (sums[table][:, None] + gains[p]).ravel()
            for rank in range(wanted):
                best = joint.argmax()
                sums[table, rank], joint[best] = joint[best], -np.inf
                back[p, rank], picks[p, rank] = divmod(best, gains.shape[1])
        ranks = np.arange(wanted)
        for p in range(stop - 1, stop - count - 1, -1):
            picks[p], ranks = picks[p][ranks], back[p][ranks]
    return sums, picks
