"""A language's labels and expansions: ``grammar.LANG.json``."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from fairseq_ext.corpus.sentence import UNSPECIFIED, Tree
from fairseq_ext.errors import InputError
from fairseq_ext.trees.lifting import lift

# The placeholders that are no dependency: a sentence, one without a parse, a word's later
# pieces, and several dependents that have no expansion in common.
START, UNPARSED, LATER_PIECES, GROUP = range(4)
_OWN_LABELS = ["ROOT", "text", "subword", "group"]
LEAF = 0
MOST_EXPANSIONS, _LEAST_COUNT = 1000, 3

Expansion = tuple[tuple[int, ...], tuple[int, ...]]  # the labels to the left, and to the right


@dataclass
class Grammar:
    labels: list[str]  # `_OWN_LABELS`, then the treebank's
    root: int  # the label of a sentence's root, unless a group gives it another
    expansions: list[Expansion]

    def save(self, path: Path) -> None:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        path.write_text(json.dumps(fields, ensure_ascii=False), "utf-8")

    @classmethod
    def load(cls, path: Path) -> "Grammar":
        try:
            fields = json.loads(path.read_bytes())
            expansions = [(tuple(left), tuple(right)) for left, right in fields.pop("expansions")]
            return cls(expansions=expansions, **fields)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is missing or damaged ({error})") from None

    @cached_property
    def label_ids(self) -> dict[str, int]:
        """Of the treebank's labels."""
        return {label: n for n, label in enumerate(self.labels) if n >= len(_OWN_LABELS)}

    @cached_property
    def expansion_ids(self) -> dict[Expansion, int]:
        return {expansion: number for number, expansion in enumerate(self.expansions)}

    @cached_property
    def counts(self) -> np.ndarray:
        """``[expansions, 2, labels]``: how often each label stands on each side."""
        counts = np.zeros((len(self.expansions), 2, len(self.labels)), np.int32)
        for number, sides in enumerate(self.expansions):
            for side, labels in enumerate(sides):
                np.add.at(counts[number, side], list(labels), 1)
        return counts

    @cached_property
    def table(self) -> np.ndarray:
        """A row for each expansion: the sizes of its two sides, then its labels."""
        rows = [[len(left), len(right), *left, *right] for left, right in self.expansions]
        width = max(map(len, rows))
        return np.array([row + [0] * (width - len(row)) for row in rows], np.int32)

    def require(self, label: str, option: str) -> int:
        if label not in self.label_ids:
            known = ", ".join(self.label_ids)
            raise InputError(f"{option}: the training data has no label {label!r}, only {known}")
        return self.label_ids[label]

    def symbols(self) -> list[str]:
        """All that a checkpoint depends on, as lines."""
        return [*self.labels, str(self.root), *map(str, self.expansions)]


@dataclass
class Census:
    """The expansions of the training trees, as they are read."""

    expansions: Counter[tuple[tuple[str, ...], ...]] = field(default_factory=Counter)
    roots: Counter[str] = field(default_factory=Counter)

    def add(self, tree: Tree) -> None:
        left, right, roots = lift(tree.heads)
        name = tree.labels.__getitem__
        self.roots.update(map(name, roots))
        self.expansions.update(
            [(tuple(map(name, a)), tuple(map(name, b))) for a, b in zip(left, right, strict=True)]
        )

    def grammar(self, least_count: int = _LEAST_COUNT, most: int = MOST_EXPANSIONS) -> Grammar:
        """The commonest expansions, and those with which groups can make any other."""
        seen = {label for sides in self.expansions for side in sides for label in side}
        grammar = Grammar([*_OWN_LABELS, *sorted({*seen, *self.roots, UNSPECIFIED})], 0, [])
        number = grammar.label_ids.__getitem__
        needed: list[Expansion] = [((), ()), ((GROUP,), ()), ((), (GROUP,)), ((GROUP,), (GROUP,))]
        needed += [((), (label,)) for label in grammar.label_ids.values()]
        common = [
            (tuple(map(number, left)), tuple(map(number, right)))
            for (left, right), count in self.expansions.most_common(most)
            if count >= least_count
        ]
        grammar.root = number(self.roots.most_common(1)[0][0])
        grammar.expansions = list(dict.fromkeys(needed + common))
        return grammar
