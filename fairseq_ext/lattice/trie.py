"""A trie over the pieces' spellings, as flat arrays that compiled code can walk."""

from typing import NamedTuple

import numpy as np

from fairseq_ext.compiled import compiled

ROOT = 0


class Trie(NamedTuple):
    """Nodes are numbered by depth and then by spelling, so a node's children are neighbours."""

    children: np.ndarray  # node n has the children children[n] up to children[n + 1]
    character: np.ndarray  # the character that leads to each node
    piece: np.ndarray  # the piece that each node spells, or -1
    order: np.ndarray  # the pieces, sorted by spelling
    below: np.ndarray  # [nodes, 2], the slice of `order` that starts with each node's spelling


def build_trie(pieces: dict[tuple[int, ...], int]) -> Trie:
    """The trie of ``pieces``, which maps each spelling to its id."""
    spellings = sorted(pieces)
    below: dict[tuple[int, ...], list[int]] = {}
    for rank, spelling in enumerate(spellings):
        for length in range(len(spelling) + 1):
            below.setdefault(spelling[:length], [rank, rank])[1] = rank + 1
    nodes = sorted(below, key=len)  # a stable sort, and `below` is in order of spelling
    number = {prefix: node for node, prefix in enumerate(nodes)}
    parents = [number[prefix[:-1]] for prefix in nodes[1:]]
    columns = (
        1 + np.searchsorted(parents, np.arange(len(nodes) + 1)),
        [prefix[-1] if prefix else -1 for prefix in nodes],
        [pieces.get(prefix, -1) for prefix in nodes],
        [pieces[spelling] for spelling in spellings],
        [below[prefix] for prefix in nodes],
    )
    return Trie(*(np.array(column, np.int32) for column in columns))


@compiled(inline="always")
def child(trie: Trie, node: int, character: int) -> int:
    """Where ``character`` leads from ``node``, or -1."""
    low, end = trie.children[node], trie.children[node + 1]
    high = end
    while low < high:
        middle = (low + high) // 2
        if trie.character[middle] < character:
            low = middle + 1
        else:
            high = middle
    return low if low < end and trie.character[low] == character else -1
