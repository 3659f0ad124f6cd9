"""Makes any tree projective, so that expanding it never changes the order of its words."""

from collections.abc import Sequence
from typing import NamedTuple


class Dependents(NamedTuple):
    """Positions of words, each list in the order of the sentence."""

    left: list[list[int]]  # of each word
    right: list[list[int]]
    roots: list[int]


def lift(heads: Sequence[int]) -> Dependents:
    """Each word goes to its nearest ancestor whose phrase it touches, in ``O(n)``.

    So a projective tree stays as it is. A root's head is -1.
    """
    count = len(heads)
    children: list[list[int]] = [[] for _ in range(count + 1)]
    for word, head in enumerate(heads):
        children[head].append(word)
    order, waiting = [], children[-1]
    while waiting:  # depth first, so that a word's descendants come straight after it
        order.append(waiting.pop())
        waiting += children[order[-1]]

    left: list[list[int]] = [[] for _ in heads]
    right: list[list[int]] = [[] for _ in heads]
    spans = [(word, word) for word in range(count)]
    phrase_at = [count] * (count + 1)  # the finished phrase that has an edge here; count if none
    ranks, sizes = [-1] * (count + 1), [1] * (count + 1)
    for rank in reversed(range(count)):
        word = first = last = order[rank]
        ranks[word], descendants = rank, range(rank + 1, rank + sizes[word])
        while ranks[phrase := phrase_at[first - 1]] in descendants:
            left[word].append(phrase)
            first = spans[phrase][0]
        while ranks[phrase := phrase_at[last + 1]] in descendants:
            right[word].append(phrase)
            last = spans[phrase][1]
        left[word].reverse()
        spans[word], phrase_at[first], phrase_at[last] = (first, last), word, word
        sizes[heads[word]] += sizes[word]

    roots, at = [], 0
    while at < count:
        roots.append(phrase_at[at])
        at = spans[roots[-1]][1] + 1
    return Dependents(left, right, roots)
