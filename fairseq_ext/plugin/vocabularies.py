"""Ties a checkpoint to the vocabularies that it was trained with.

The record is in the task's state and adds no key to the parameters, so a stock architecture's
checkpoint still loads in stock fairseq.
"""

import operator
from dataclasses import dataclass
from typing import Any

from fairseq.data import Dictionary

from fairseq_ext.errors import InputError

KEY = "fairseq_ext"
CHECKPOINT_VERSION = 1


@dataclass
class VocabularyRecord:
    """By side: "target", and "source" if the task has one. Factors have symbols of their own."""

    symbols: dict[str, list[str]]
    languages: dict[str, Any]

    @classmethod
    def of_pair(cls, task: Any) -> "VocabularyRecord":
        """That of a translation task."""
        return cls(
            {"source": list(task.src_dict.symbols), "target": list(task.tgt_dict.symbols)},
            {"source": task.cfg.source_lang, "target": task.cfg.target_lang},
        )

    def dictionary(self, side: str) -> Dictionary:
        dictionary = Dictionary()
        for symbol in self.symbols[side][dictionary.nspecial :]:
            dictionary.add_symbol(symbol, overwrite=True)
        return dictionary

    def save(self, state: dict[str, Any]) -> None:
        symbols = {side: "\n".join(symbols) for side, symbols in self.symbols.items()}
        state[KEY] = {
            "version": CHECKPOINT_VERSION,
            "symbols": symbols,
            "languages": self.languages,
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> "VocabularyRecord":
        if (version := state[KEY]["version"]) > CHECKPOINT_VERSION:
            raise InputError(
                f"the checkpoint has format version {version}, and this release reads up to"
                f" {CHECKPOINT_VERSION}; upgrade fairseq-ext"
            )
        symbols = {side: text.split("\n") for side, text in state[KEY]["symbols"].items()}
        return cls(symbols, dict(state[KEY]["languages"]))

    def require(self, found: dict[str, list[str]], name: object = "the checkpoint") -> None:
        """Refuse a folder's symbols unless they are these, which ``name`` was trained with."""
        for side, symbols in self.symbols.items():
            if found.get(side, symbols) != symbols:
                same = [*map(operator.eq, symbols, found[side]), False].index(False)
                raise InputError(
                    f"{name} was trained with another {side} vocabulary than the data folder's:"
                    f" they differ from entry {same:,} on. Use the folder that it was trained on,"
                    " or prepare this one with --vocab-from"
                )

    def check(self, state: dict[str, Any]) -> None:
        """Refuse a state that was saved with other vocabularies. Stock models have no record."""
        if KEY in state:
            self.load(state).require(self.symbols)
