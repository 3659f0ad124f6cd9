"""Ties a checkpoint to the vocabularies that it was trained with.

The record is kept twice. Generation and validation hand a task its saved state, but resuming and
fine-tuning only load the model, so it also rides in the metadata of the model's state dictionary.
Neither adds a key to the parameters.
"""

import hashlib
from typing import Any

from fairseq.data import Dictionary
from torch import nn

from fairseq_ext.errors import InputError

KEY = "fairseq_ext"
CHECKPOINT_VERSION = 1


class VocabularyRecord:
    def __init__(self, dictionaries: dict[str, Dictionary]) -> None:
        self._digests = {
            side: f"{len(dictionary)} pieces, checksum {_checksum(dictionary)}"
            for side, dictionary in dictionaries.items()
        }

    def save(self, state: dict[str, Any]) -> None:
        state[KEY] = {"version": CHECKPOINT_VERSION, "vocabularies": self._digests}

    def check(self, state: dict[str, Any]) -> None:
        """Refuse a state that was saved with other vocabularies. Stock models have no record."""
        if KEY not in state:
            return
        if (version := state[KEY]["version"]) > CHECKPOINT_VERSION:
            raise InputError(
                f"the checkpoint has format version {version}, and this release reads up to"
                f" {CHECKPOINT_VERSION}; upgrade fairseq-ext"
            )
        for side, saved in state[KEY]["vocabularies"].items():
            if saved != (found := self._digests.get(side, saved)):
                raise InputError(
                    f"the checkpoint was trained with another {side} vocabulary ({saved}) than the"
                    f" data folder's ({found}); use the folder that it was trained on, or prepare"
                    " this one with --vocab-from"
                )

    def attach(self, model: nn.Module) -> None:
        model._register_state_dict_hook(self._on_save)
        model.register_load_state_dict_pre_hook(self._on_load)

    def _on_save(self, _model: nn.Module, _state: dict, _prefix: str, metadata: dict) -> None:
        self.save(metadata)

    def _on_load(
        self, _model: nn.Module, _state: dict, _prefix: str, metadata: dict, *_: Any
    ) -> None:
        self.check(metadata)


def _checksum(dictionary: Dictionary) -> str:
    return hashlib.sha256("\n".join(dictionary.symbols).encode()).hexdigest()[:12]
