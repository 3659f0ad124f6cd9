import conllu

from fairseq_ext.corpus.synthetic import sentence, write_corpus
from tests.commands import read


def test_treebanks_spell_their_text_and_held_out_sentences_are_new(tmp_path):
    write_corpus(tmp_path, {"train": 300, "test": 50}, seed=1, conllu=True)
    assert not set(read(tmp_path / "train.xs")) & set(read(tmp_path / "test.xs"))
    for language in ("xs", "xt"):
        trees = conllu.parse((tmp_path / f"train.{language}.conllu").read_text("utf-8"))
        for tree, line in zip(trees, read(tmp_path / f"train.{language}"), strict=True):
            spelt = "".join(w["form"] + " " * ("SpaceAfter" not in w["misc"]) for w in tree)
            assert spelt.strip() == tree.metadata["text"] == line
            assert tree.to_tree().token["upos"] == "VERB"
            assert all(w["misc"]["MSeg"].replace("-", "") == w["form"] for w in tree)


def test_words_agree_and_the_languages_differ_in_order():
    compounds = 0
    for meaning in range(100):
        source, target = sentence("xs", meaning), sentence("xt", meaning)
        for words, order in (
            (source, ["nsubj", "obj", "root"]),
            (target, ["nsubj", "root", "obj"]),
        ):
            assert [word.relation for word in words if word.relation in order] == order
            for word in words:
                if word.relation in ("amod", "nsubj"):
                    assert word.traits["Number"] == word.head.traits["Number"]
        compounds += any(len(word.stems) == 2 for word in target)
    assert 20 < compounds < 70
