"""Sentences' dependency trees, and how they grow, step by step."""

from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from fairseq_ext.corpus.output import new_file
from fairseq_ext.corpus.text import STANDARD_INPUT, read_raw_lines
from fairseq_ext.corpus.treebank import read_treebank
from fairseq_ext.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    # fmt: off
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a prepared folder with trees")
    add("--lang", metavar="LANG", help="(default: the target, or else the side that has trees)")
    add("--input", type=Path, default=STANDARD_INPUT, metavar="FILE",
        help="CoNLL-U, such as that of --output-trees (default: standard input)")
    add("--output", type=Path, metavar="FILE", help="a new file (default: standard output)")
    # fmt: on


def run(args: Namespace) -> None:
    import sentencepiece as spm

    from fairseq_ext.folder.manifest import Manifest
    from fairseq_ext.folder.trees import grammar_path, load_grammar, stored_table, token_encoder
    from fairseq_ext.trees.page import render

    if not (manifest := Manifest.load(args.folder)):
        raise InputError(f"{args.folder} is not a folder from fairseq-ext prepare")
    sides = reversed(manifest.subword_models)
    language = args.lang or max(sides, key=lambda side: grammar_path(args.folder, side).is_file())
    grammar = load_grammar(args.folder, language)
    model = spm.SentencePieceProcessor(str(args.folder / manifest.subword_models[language]))
    sentences = list(islice(read_treebank(read_raw_lines(args.input), args.input), args.lines))
    if not any(sentence.tree for sentence in sentences):
        raise InputError(f"{args.input} has no trees")
    encode, symbols = token_encoder(model), model.id_to_piece(list(range(len(model))))
    tables = (stored_table(grammar, encode, sentence) for sentence in sentences)
    with new_file(args.output) as output:
        output.writelines(render(zip(sentences, tables, strict=True), grammar, symbols))
