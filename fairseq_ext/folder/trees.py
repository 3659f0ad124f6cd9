"""A folder's trees: each language's grammar, and a table of nodes for each sentence."""

from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from pathlib import Path

import sentencepiece as spm

from fairseq_ext.corpus.sentence import Sentence
from fairseq_ext.errors import InputError
from fairseq_ext.folder.binary import UNK
from fairseq_ext.trees.grammar import Grammar
from fairseq_ext.trees.nodes import nodes_of

TREES_SUFFIX = ".trees"
TokenEncoder = Callable[[str, bool], list[int]]  # a form, and whether a space goes before it


def grammar_path(folder: Path, language: str | None) -> Path:
    return folder / f"grammar.{language}.json"


def load_grammar(folder: Path, language: str | None) -> Grammar:
    if not grammar_path(folder, language).is_file():
        raise InputError(
            f"{folder} has no dependency trees for {language}. Make train.{language}.conllu with"
            " fairseq-ext annotate, or bring a treebank, and run fairseq-ext prepare on that"
        )
    return Grammar.load(grammar_path(folder, language))


def token_encoder(model: spm.SentencePieceProcessor) -> TokenEncoder:
    """Splits one token at a time, since a piece of the plain text may span two, as ``.,`` does."""

    @lru_cache(1 << 17)
    def encode(form: str, spaced: bool) -> list[int]:
        if spaced:
            return model.encode(form) or [UNK]
        # SentencePiece marks the start of any text, so a character that no corpus holds goes first.
        _, unknown, *pieces = model.encode(f"\0{form}", out_type=str)
        return [UNK] * (unknown != "\0" or not pieces) + list(map(model.piece_to_id, pieces))

    return encode


def stored_table(grammar: Grammar, encode: TokenEncoder, sentence: Sentence) -> list[int]:
    """The sentence's table, row after row."""
    if sentence.tree:
        spaced = [True, *(token.space_after for token in sentence.tokens[:-1])]
        words = list(map(encode, [token.form for token in sentence.tokens], spaced))
    else:
        words = [encode(sentence.text, True)] if sentence.text else []
    return list(chain.from_iterable(nodes_of(grammar, sentence.tree, words)))
