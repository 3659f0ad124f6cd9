"""Vocabularies of a given size: BPE and unigram exactly as `prepare` learns them, and WordPiece."""

from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import sentencepiece as spm

from fairseq_ext.compat.cells import Cells
from fairseq_ext.compat.rates import CONTINUING, LEADING, SPECIALS
from fairseq_ext.compat.text import Text
from fairseq_ext.corpus.text import chunks
from fairseq_ext.errors import InputError, extra
from fairseq_ext.folder.binary import UNK
from fairseq_ext.folder.subwords import learn_model

_CHUNK = 5000  # lines
_MAX_WORD = 100  # characters; WordPiece's search is cubic in a word's length
_SPECIAL_PIECES = ["<s>", "<pad>", "</s>", "<unk>"]


@dataclass(frozen=True)
class Segmenter:
    """A text, with a vocabulary learned from it."""

    text: Text
    pieces: list[str]  # by id
    marker: str
    encode: Callable[[list[str]], list[list[int]]]
    cells: Cells  # for whatever follows from these alone

    def __iter__(self) -> Iterator[list[int]]:
        return (ids for lines in chunks(self.text, _CHUNK) for ids in self.encode(lines))

    def counts(self) -> dict[str, int]:
        def count() -> dict[str, int]:
            return {self.pieces[i]: n for i, n in Counter(chain.from_iterable(self)).items()}

        return self.cells.get("counts", count)


def segmenter(text: Text, subword_type: str, size: int, cells: Cells) -> Segmenter:
    """Raises `InputError`, with a size that would do, if the text can't fill or fit in ``size``."""
    cells = cells.given(text.digest, subword_type, size)
    if subword_type == "wordpiece":
        return _wordpiece(text, size, cells)

    def learn() -> str:
        model = learn_model(text, text.alphabet, size=size, subword_type=subword_type, workers=1)
        return b64encode(model).decode()

    cells = cells.given(spm.__version__)
    model = spm.SentencePieceProcessor(model_proto=b64decode(cells.get("model", learn)))
    pieces = model.id_to_piece(list(range(size)))
    pieces[UNK] = "▅"  # the one character of the text that SentencePiece can't know
    return Segmenter(text, pieces, LEADING, partial(model.encode, num_threads=1), cells)


def wordpiece_library() -> Any:
    extra("tokenizers.trainers", "tokenizers>=0.22,<1")  # version 1 has none
    return extra("tokenizers")


def _wordpiece(text: Text, size: int, cells: Cells) -> Segmenter:
    library = wordpiece_library()

    def tokenizer(pieces: list[str]) -> Any:
        ids = {piece: number for number, piece in enumerate(pieces)}
        made = library.Tokenizer(library.models.WordPiece(ids, unk_token="<unk>"))
        splits = library.pre_tokenizers
        made.pre_tokenizer = splits.Sequence(
            [splits.BertPreTokenizer(), splits.FixedLength(_MAX_WORD)]
        )
        return made

    def train(size: int, first: list[str]) -> list[str]:
        made = tokenizer([])
        options = {"vocab_size": size, "special_tokens": first, "show_progress": False}
        made.train_from_iterator(iter(text), library.trainers.WordPieceTrainer(**options))
        return sorted(made.get_vocab(), key=made.token_to_id)

    def learn() -> list[str]:
        # Ties between merges go by id, so the characters' ids are fixed first: left to the
        # trainer, they differ from run to run.
        smallest = _SPECIAL_PIECES + sorted(train(0, []))
        if size < len(smallest):
            raise InputError(
                f"a vocabulary of {size:,} can't hold this corpus's {len(smallest) - SPECIALS:,}"
                f" characters, marked and not, and the special symbols;"
                f" ask for at least {len(smallest):,}"
            )
        if len(pieces := train(size, smallest)) < size:
            raise InputError(
                f"the training text is too small for a vocabulary of {size:,};"
                f" ask for at most {len(pieces)}"
            )
        return pieces

    cells = cells.given(library.__version__)
    pieces = cells.get("model", learn)
    encode = tokenizer(pieces).encode_batch_fast
    return Segmenter(text, pieces, CONTINUING, lambda lines: [e.ids for e in encode(lines)], cells)
