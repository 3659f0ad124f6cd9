import itertools
import random

import conllu
import numpy as np
import pytest
import sentencepiece as spm

from fairseq_ext.corpus.sentence import Sentence, Token, Tree
from fairseq_ext.corpus.text import read_raw_lines
from fairseq_ext.corpus.treebank import read_treebank
from fairseq_ext.folder.subwords import learn_model
from fairseq_ext.folder.trees import stored_table, token_encoder
from fairseq_ext.trees.grammar import GROUP, START, Census
from fairseq_ext.trees.growth import best_combinations, grow
from fairseq_ext.trees.levels import build_levels
from fairseq_ext.trees.lifting import lift
from fairseq_ext.trees.nodes import COLUMNS, DEPTH, LABEL, PIECE, Forest, nodes_of
from fairseq_ext.trees.writing import as_conllu, sentence_of

LETTERS = ["<s>", "<pad>", "</s>", "<unk>", "▁", *"abc"]


def by_letter(form, spaced):
    return [4] * spaced + [LETTERS.index(letter) for letter in form]


def ancestors(heads, word):
    while word >= 0:
        word = heads[word]
        yield word


def is_projective(heads):
    return all(
        head in ancestors(heads, between)
        for word, head in enumerate(heads)
        for between in range(min(word, head) + 1, max(word, head))
    )


def replay(grammar, tables):
    """From [ROOT], by nothing but each step's pieces and expansions."""
    gold = Forest.of(tables).nodes
    forest = Forest.of([np.array([[START, 0, 0, -1, 0, 0]])] * len(tables))
    for depth in range(gold[:, DEPTH].max() + 1):
        forest.nodes[forest.nodes[:, DEPTH] == depth, PIECE:] = gold[
            gold[:, DEPTH] == depth, PIECE:
        ]
        forest = grow(grammar, forest, depth)
    assert np.array_equal(forest.nodes, gold)
    return map(forest.table, range(len(tables)))


def check_round_trip(sentences, encode, symbols, **bounds):
    """Returns how many trees were not projective."""
    census, lifted = Census(), 0
    for sentence in sentences:
        census.add(sentence.tree)
    grammar = census.grammar(**bounds)
    assert len(grammar.expansions) <= bounds.get("most", 2500) + len(grammar.labels)
    tables = [np.reshape(stored_table(grammar, encode, s), (-1, COLUMNS)) for s in sentences]
    for sentence, table in zip(sentences, replay(grammar, tables), strict=True):
        found, heads = sentence_of(grammar, table, symbols), sentence.tree.heads
        assert found.text == sentence.text
        assert [t.form for t in found.tokens] == [t.form for t in sentence.tokens]
        assert found.tree.labels == sentence.tree.labels
        if found.tree.heads != heads:
            lifted += 1
            assert not is_projective(heads) and is_projective(found.tree.heads)
            assert all(head in ancestors(heads, word) for word, head in enumerate(found.tree.heads))
    return lifted


def random_sentence(rng):
    order = list(range(rng.choice([1, 2, 3, 5, 8, 30])))
    rng.shuffle(order)
    heads, roots = [-1] * len(order), rng.choice([0, 0, 0.3])
    for number, word in enumerate(order[1:], 1):
        if rng.random() >= roots:
            heads[word] = rng.choice(order[:number])
    labels = [rng.choice(["ROOT", "a", "b:c", "[x]", "group"]) for _ in order]
    forms = ["".join(rng.choices("abc", k=rng.choice([1, 1, 2, 40]))) for _ in order]
    tokens = [Token(form, rng.random() < 0.8) for form in forms]
    return Sentence.of(tokens)._replace(tree=Tree(tuple(heads), tuple(labels)))


@pytest.mark.parametrize("most", [0, 10, 1000])
def test_random_trees_replay_exactly_however_few_expansions_there_are(most):
    rng = random.Random(most)
    sentences = [random_sentence(rng) for _ in range(400)]
    assert 0 < check_round_trip(sentences, by_letter, LETTERS, most=most) < 300


@pytest.mark.parametrize("folder", ["ud", "multi30k-parsed"])
def test_every_real_tree_replays_exactly(shared, folder):
    paths = sorted((shared / folder).rglob("*.conllu*"))
    sentences = [s for path in paths for s in read_treebank(read_raw_lines(path), path) if s.text]
    texts = [sentence.text for sentence in sentences]
    proto = learn_model(texts[::5], set("".join(texts)), size=4000, subword_type="bpe", workers=1)
    model = spm.SentencePieceProcessor(model_proto=proto)
    symbols = model.id_to_piece(list(range(len(model))))
    assert len(sentences) > 10_000
    assert check_round_trip(sentences, token_encoder(model), symbols) > 100


def test_an_arc_is_lifted_no_further_than_it_must():
    # "A hearing is scheduled on the issue today": "issue" belongs to "hearing", across the root.
    left, right, roots = lift([1, 3, 3, -1, 6, 6, 1, 3])
    assert (roots, left[3], right[3], left[6], right[1]) == ([3], [1, 2], [6, 7], [4, 5], [])


@pytest.mark.parametrize("heads", [[-1] * 5000, [-1] + [0] * 4999])
def test_wide_trees_and_long_words_stay_shallow(heads):
    census, tree = Census(), Tree(tuple(heads), ("dep",) * len(heads))
    census.add(tree)
    table = np.array(nodes_of(census.grammar(), tree, [[5] * 2000] + [[5]] * 4999))
    assert table[:, DEPTH].max() < 35 and (table[:, LABEL] == GROUP).any()


def test_a_multiword_token_takes_the_place_of_its_highest_word():
    rows = ["1 geht 0 root", "2-3 zum _ _", "2 zu 4 case", "3 dem 4 det", "4 Haus 1 obl"]
    rows += ["5-6 gibt's _ _", "5 es 6 expl", "6 gibt 4 acl", "7 da 5 advmod"]
    lines = ["{}\t{}\t_\t_\t_\t_\t{}\t{}\t_\t_".format(*row.split()) for row in rows]
    (sentence,) = read_treebank(lines, "")
    assert sentence.tree == ((-1, 2, 0, 2, 3), ("root", "case", "obl", "acl", "advmod"))


def test_conllu_has_one_root_and_the_exact_text():
    rng = random.Random(0)
    for sentence in (random_sentence(rng) for _ in range(100)):
        (parsed,) = conllu.parse(written := as_conllu(sentence, 7, "ROOT"))
        assert [w["deprel"] == "ROOT" for w in parsed] == [w["head"] == 0 for w in parsed]
        assert sum(word["head"] == 0 for word in parsed) == 1
        (again,) = read_treebank(written.replace("# text", "# other").split("\n"), "")
        assert again.text == sentence.text == parsed.metadata["text"]


def test_levels_are_the_papers_sequences_and_the_tree_mask_holds_the_ancestors():
    census, tree = Census(), Tree((2, 2, 3, -1, 3), ("det", "amod", "nsubj", "root", "advmod"))
    census.add(tree)
    grammar, words = census.grammar(least_count=1), ["The", "old", "cat", "sleeps", "soundly"]
    table = np.array(nodes_of(grammar, tree, [[10 + n] for n in range(5)]))
    levels = build_levels(Forest.of([table]), np.array([0]), 1)
    pieces, labels, positions, heads, slots, _ = levels["positions"].tolist()
    shown = [
        f"[{grammar.labels[n - 1]}]" if n else words[p - 10]
        for p, n in zip(pieces, labels, strict=True)
    ]
    assert shown == [
        "[ROOT]",
        "[nsubj]",
        "sleeps",
        "[advmod]",
        "[det]",
        "[amod]",
        "cat",
        "sleeps",
        "soundly",
    ]
    assert (positions, heads) == ([0, 0, 1, 2, 0, 1, 2, 3, 4], [0, 2, 0, 2, 3, 3, 4, 0, 4])
    assert slots == [0, 1, 2, 3, 5, 6, 7, 8, 9]
    assert levels["spans"][:2, 0].tolist() == [[0, 1, 1, 1, 4], [0, 3, 3, 3, 4]]
    assert levels["spans"][2:, 1].tolist() == [[0, 1, 0, 0, 4], [0, 1, 2, 4, 4]]


def test_the_best_combinations_are_those_of_brute_force():
    rng, counts = np.random.default_rng(0), np.array([3, 0, 1, 4])
    gains = rng.normal(size=(8, 3))
    gains[0, 1] = -np.inf
    sums, picks = best_combinations(gains, counts, 5)
    for found, own, chosen in zip(
        sums, *(np.split(x, counts.cumsum()[:-1]) for x in (gains, picks)), strict=True
    ):
        wanted = sorted(map(sum, itertools.product(*own)), reverse=True)[:5] if len(own) else []
        assert found.tolist() == pytest.approx(wanted + [-np.inf] * (5 - len(wanted)))
        assert np.take_along_axis(own, chosen, 1).sum(0)[: len(wanted)] == pytest.approx(wanted)
