"""Alignment, the lexicon, morphs and inflection, on worked examples."""

from collections import Counter

import pytest

from fairseq_ext.corpus.sentence import Token
from fairseq_ext.morphology import stems
from fairseq_ext.morphology.inflection import CAPITAL, Inflector
from fairseq_ext.morphology.lexicon import Lexicon, known_lemmas
from fairseq_ext.morphology.words import PLAIN, Analysis, TraitChoice, align
from tests.commands import write


def test_tokens_get_their_pieces_and_a_piece_across_two_fuses_them():
    tokens = [
        Token("New York"),
        Token("do", False, "do", ("a=1",)),
        Token("n't", False, "not", ("b=2",)),
        Token("!"),
    ]
    found = list(align(tokens, ["▁", "New", "▁York", "▁don", "'t", "!"]))
    assert [span for _, *span in found] == [[0, 3], [3, 5], [5, 6]]
    assert (found[1][0].lemma, found[1][0].traits) == ("do+not", ("a=1", "b=2"))


def test_numbers_punctuation_and_rare_lemmas_are_not_known():
    assert known_lemmas(
        Counter({"a": 3, "12": 9, ".": 9, "": 9, "b": 1, "c": 4, "d": 2}), 2, 2
    ) == ["c", "a"]


def test_raw_words_get_their_commonest_analysis_and_parts_of_words_none():
    lexicon = Lexicon(["cat"], 1)
    for traits in ("a=1", "a=2", "a=2"):
        spans = lexicon.analyse([Token("cats", True, "cat", (traits,))], ["▁cat", "s"])
        assert lexicon.restore(lexicon.store(spans, training=True)) == spans
    cats = Analysis("▁cats", "cat", ("a=2",))
    found = lexicon.look_up(["▁cat", "s", ",", "▁cat", "s", "up", "▁(", "cat", "s"])
    assert found == [(cats, 2), *[(PLAIN, 1)] * 5, (cats._replace(form="cats"), 2)]
    assert lexicon.look_up(["▁cat", "s"], least_share=0.7) == [(PLAIN, 1)] * 2


@pytest.mark.parametrize(
    "analysis, wanted",
    [
        (Analysis("▁Männer", "Mann"), [("▁Männ", True), ("er", False)]),
        (Analysis("gesagt", "sagen"), [("ge", False), ("sag", True), ("t", False)]),
        (Analysis("▁was", "be"), [("▁was", False)]),
        (Analysis("▁doghouses", "doghouse"), [("▁dog", True), ("house", True), ("s", False)]),
        (Analysis("▁unkinder", "unkind"), [("▁un", True), ("kind", True), ("er", False)]),
        (Analysis("▁unkinder", "unkind", (), ("unk", "inder")), [("▁unk", True), ("inder", True)]),
    ],
)
def test_morphs_come_from_the_user_or_from_the_lemma(analysis, wanted, tmp_path):
    lexicon = Lexicon([], 1, stem_morphs={"doghouse": ["dog", "house"]})
    stems.list_morphs(
        lexicon, write(tmp_path / "list", ["unkinder\tun @@kind @@er", "was\tbe @@ed"])
    )
    assert stems.split_morphs(analysis, lexicon) == wanted


def test_morfessor_splits_compound_stems():
    pytest.importorskip("morfessor")
    parts = ["dog", "house", "boat", "river", "light", "stone"]
    lemmas = parts + [a + b for a in parts for b in parts if a != b]
    lexicon = Lexicon(lemmas, 1, [Analysis(f"▁{w}s", w) for w in lemmas], [1] * len(lemmas))
    stems.learn_stem_morphs(lexicon)
    assert lexicon.stem_morphs["riverboat"] == ["river", "boat"]


def test_unseen_pairs_are_inflected_like_the_lemmas_that_end_alike():
    plural, participle = ("Number=Plur",), ("VerbForm=Part",)
    seen = [("cats", "cat", plural), ("Dogs", "dog", plural), ("cities", "city", plural)]
    seen += [("mice", "mouse", plural), ("gesagt", "sagen", participle)]
    inflect = Inflector([(Analysis(*row), 1) for row in seen], TraitChoice(None))
    assert [inflect(w, plural) for w in ("mouse", "dog", "hen", "party")] == [
        "mice",
        "dogs",
        "hens",
        "parties",
    ]
    assert inflect("machen", participle) == "gemacht"
    assert inflect("hen", ("Case=Dat", *plural, CAPITAL)) == "Hens"
