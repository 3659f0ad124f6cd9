"""Our BPE and unigram against SentencePiece and subword-nmt themselves."""

import math
import random
from collections import Counter

import numpy as np
import pytest
import sentencepiece as spm
from fairseq.data import Dictionary
from subword_nmt.apply_bpe import BPE

from fairseq_ext.cli import main
from fairseq_ext.errors import InputError
from fairseq_ext.lattice.spelling import Spelling
from fairseq_ext.segmentation.subwords import SubwordModel
from fairseq_ext.segmentation.text import spell_lines
from tests.commands import read, write
from tests.lattice.test_build import SPECIAL


def load(folder, name, side="xt"):
    return SubwordModel(
        folder / name, Spelling(Dictionary.load(str(folder / f"dict.{side}.txt")).symbols)
    )


def split(model, lines, noise=0.0, seed=None):
    texts = [line.characters for line in spell_lines(model.spelling, lines)]
    found = model.split(texts, noise, None if seed is None else np.random.default_rng(seed))
    return [" ".join(model.spelling.symbols[piece] for piece in row[:-1]) for row in found]


def assert_same_frequencies(found, wanted):
    found, wanted = Counter(found), Counter(wanted)
    assert len(wanted) > 4
    for key in found | wanted:
        assert abs(found[key] - wanted[key]) < 4 * math.sqrt(found[key] + wanted[key]) + 2


@pytest.fixture(scope="module")
def unigram(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unigram")
    main(["prepare", "-s", "xt", "--only-source", f"--trainpref={corpus / 'train'}",
          "--subword-type=unigram", "--vocab-size=80", f"--destdir={folder}"])  # fmt: skip
    return folder


@pytest.mark.parametrize("kind", ["prepared", "unigram"])
def test_without_noise_it_is_sentencepiece(kind, corpus, request):
    model, lines = (
        load(request.getfixturevalue(kind), "sentencepiece.bpe.model"),
        read(corpus / "test.xt"),
    )
    wanted = spm.SentencePieceProcessor(str(model.path)).encode(lines, out_type=str)
    assert split(model, lines) == list(map(" ".join, wanted))


def test_without_noise_it_is_sentencepiece_on_real_text(shared, tmp_path):
    from fairseq_ext.corpus.text import read_lines

    main(["prepare", "-s", "txt", "--only-source", f"--trainpref={shared / 'ntrex' / 'ces'}",
          "--vocab-size=4000", f"--destdir={tmp_path}"])  # fmt: skip
    model, lines = (
        load(tmp_path, "sentencepiece.bpe.model", "txt"),
        list(read_lines(shared / "ntrex/ces.txt.gz")),
    )
    wanted = spm.SentencePieceProcessor(str(model.path)).encode(lines, out_type=str)
    assert split(model, lines) == list(map(" ".join, wanted))


def test_without_noise_it_is_subword_nmt(corpus, stock_folder):
    model = load(stock_folder, "codes", "xs")
    assert split(model, read(corpus / "train.xs")) == read(stock_folder / "train.xs")


@pytest.mark.parametrize("header", [["#version: 0.2"], []], ids=["0.2", "0.1"])
def test_dropout_is_distributed_as_subword_nmts(header, tmp_path):
    merges = (
        ["b c", "a bc", "d e</w>", "a b", "abc de</w>"]
        if header
        else ["e </w>", "b c", "a bc", "d e</w>"]
    )
    codes = write(tmp_path / "codes", header + merges)
    symbols = ["a@@", "b@@", "c@@", "d@@", "e", "bc@@", "abc@@", "ab@@", "de", "abcde"]
    random.seed(0)
    with open(codes, encoding="utf-8") as file:
        reference = BPE(file)
    wanted = [reference.process_line("abcde", dropout=0.4) for _ in range(5000)]
    model = SubwordModel(codes, Spelling([*SPECIAL, *symbols]))
    assert_same_frequencies(split(model, ["abcde"] * 5000, 0.4, seed=0), wanted)


def test_unigram_samples_are_distributed_as_sentencepieces(unigram):
    model = load(unigram, "sentencepiece.bpe.model")
    words = [symbol[1:] for symbol in model.spelling.symbols if symbol[0] == "▁" and symbol[1:]]
    lines = [" ".join(words[:3])] * 5000
    spm.set_random_generator_seed(0)
    reference = spm.SentencePieceProcessor(
        str(model.path), enable_sampling=True, alpha=0.02, nbest_size=-1
    )
    wanted = [" ".join(reference.encode(line, out_type=str)) for line in lines]
    assert_same_frequencies(split(model, lines, 0.02, seed=0), wanted)


def test_dropout_on_a_stock_dictionary_makes_no_new_unknowns(corpus, stock_folder):
    model, lines = load(stock_folder, "codes", "xs"), read(corpus / "train.xs")[:500]
    found = split(model, lines, 0.3, seed=0)
    assert [line.replace("@@ ", "") for line in found] == lines
    assert found != split(model, lines)


def test_the_wrong_model_is_refused(prepared, stock_folder, tmp_path):
    with pytest.raises(InputError, match="is not a SentencePiece model"):
        load(prepared, stock_folder / "codes")
    with pytest.raises(InputError, match="makes only"):
        load(stock_folder, write(tmp_path / "other", ["#version: 0.2", "x y"]))
    with pytest.raises(InputError, match="line 2: expected the two halves"):
        load(stock_folder, write(tmp_path / "bad", ["a b", "a b c"]))
