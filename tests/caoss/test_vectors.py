import gzip
import sys
import tracemalloc

import numpy as np
import pytest

from fairseq_ext.caoss import Model, load_vectors
from fairseq_ext.errors import InputError
from tests.caoss.conftest import WIDTH, cos, parse, write_table, write_vectors
from tests.commands import STOCK, read, train, write


@pytest.mark.parametrize("text", [
    "é 1 2\nice_cream -3 .5e1\n7 5 6\n",
    "\ufeff3 2\r\ne\u0301 1.0 2.0 \r\nice cream -3 5 \r\n\r\n7 5 6 ",
    "é\t1\t2\né 9 9\n\u0085 8 8\n. . . 8 8\nnan 8 8\nice_cream  -3  5\n7\t5 6\n",
])  # fmt: skip
@pytest.mark.parametrize("only", [False, True])
def test_text_files_in_each_tools_habit(tmp_path, text, only):
    (path := tmp_path / "v.vec.gz").write_bytes(gzip.compress(text.encode()))
    words = ["é", "ice cream", "7", "absent"]
    found = load_vectors(path, words=words if only else None)(words)
    np.testing.assert_array_equal(found, [[1, 2], [-3, 5], [5, 6], [np.nan, np.nan]])


@pytest.mark.parametrize(("lines", "message"), [
    ([], "holds no vectors"),
    (["a 1 2", "b 1"], "line 2: expected 2 numbers after the word, found 1"),
    (["b 1 2", "a 1 nan"], "line 2: a number is infinite or NaN"),
    (["a 1,5 2"], "line 1: .*'1,5'"),
    (["modifier,head"], "line 1: expected a word and its numbers"),
    (["3 2", "a 1 2"], "promises 3 vectors, and there are 1"),
])  # fmt: skip
def test_a_bad_file_is_refused_with_its_place(tmp_path, lines, message):
    with pytest.raises(InputError, match=f"v.txt.*{message}"):
        load_vectors(write(tmp_path / "v.txt", lines), words=["a"])


def test_a_repeated_word_is_reported(tmp_path, caplog):
    load_vectors(write(tmp_path / "v", ["a 1 2", "a 3 4"]))
    assert "1 lines repeat a word" in caplog.text


def test_words_that_are_not_needed_take_no_memory(tmp_path):
    path = write(tmp_path / "v", (f"w{number}{' 0.5' * 300}" for number in range(5000)))
    tracemalloc.start()
    load_vectors(path, words=["w7"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 300 * 4 / 10


@pytest.mark.parametrize(("case", "wanted"), [
    ("keep", [1, 2, np.nan]), ("lower", [2, 2, np.nan]), ("ignore", [1, 1, 3])
])  # fmt: skip
def test_letter_case(tmp_path, case, wanted):
    path, words = write(tmp_path / "v", ["Fuß 1", "fuß 2", "Tür 3"]), ["Fuß", "fuß", "tür"]
    np.testing.assert_array_equal(load_vectors(path, case=case, words=words)(words)[:, 0], wanted)


def test_word2vec_binary_is_the_same_space_as_its_text(caoss, refusal, fitted, tmp_path):
    pytest.importorskip("gensim")
    records = [word.encode() + b" " + row.tobytes() + b"\n" for word, row in fitted.words.items()]
    (path := tmp_path / "v.bin").write_bytes(b"180 8\n" + b"".join(records))
    command = ["measure", fitted.model, *fitted.table]
    assert caoss(*command, "--vectors", path).out == caoss(*command, *fitted.vectors).out
    path.write_bytes(path.read_bytes()[:-50])
    assert "not a whole word2vec or fastText file" in refusal(*command, "--vectors", path)


def test_fasttexts_made_up_vectors_are_flagged_and_not_learnt_from(caoss, fitted, tmp_path):
    fasttext = pytest.importorskip("gensim.models.fasttext")
    model = fasttext.FastText(
        fitted.rows[:100], vector_size=WIDTH, min_count=1, bucket=500, workers=1
    )
    fasttext.save_facebook_model(model, str(tmp_path / "v.bin"))
    common = ["--vectors", tmp_path / "v.bin", *fitted.table]
    for name, options, count in (("known", [], 100), ("all", ["--use-made-up"], 150)):
        done = caoss("fit", *common, *options, "--output", tmp_path / name)
        assert "50 of 150 compounds have a made-up vector" in done.err
        assert len(Model.load(tmp_path / name).compounds) == count
        assert parse(caoss("evaluate", tmp_path / name, *common).out)[0]["compounds"] == str(count)
    rows = parse(caoss("measure", tmp_path / "known", *common).out)
    assert [row["made_up"] for row in rows] == [""] * 100 + ["compound"] * 50
    wanted = cos(*model.wv[fitted.rows[-1][1:]])
    assert float(rows[-1]["head_relatedness"]) == pytest.approx(wanted, abs=1e-5)


def test_a_spacy_pipeline_is_the_same_space_as_its_text(caoss, refusal, fitted, tmp_path):
    nlp = pytest.importorskip("spacy").blank("en")
    command = ["compose", fitted.model, "w0 w1"]
    nlp.to_disk(tmp_path / "bare")
    assert "no word vectors" in refusal(*command, "--vectors", tmp_path / "bare")
    for word, vector in fitted.words.items():
        nlp.vocab.set_vector(word, vector)
        nlp.vocab.vectors.add(
            nlp.vocab.strings.add(word.upper()), row=nlp.vocab.vectors.find(key=word)
        )
    nlp.add_pipe("sentencizer")
    nlp.to_disk(tmp_path / "nlp")
    assert (
        caoss(*command, "--vectors", tmp_path / "nlp").out == caoss(*command, *fitted.vectors).out
    )
    np.testing.assert_array_equal(load_vectors(tmp_path / "nlp")(["W3"])[0], fitted.words["w3"])


def test_a_floret_pipeline_reads_any_word(tmp_path):
    spacy = pytest.importorskip("spacy")
    nlp, data = spacy.blank("en"), np.random.default_rng(0).random((50, WIDTH), np.float32)
    options = {"mode": "floret", "minn": 2, "maxn": 3, "hash_count": 2}
    nlp.vocab.vectors = spacy.vectors.Vectors(strings=nlp.vocab.strings, data=data, **options)
    nlp.to_disk(tmp_path)
    np.testing.assert_allclose(load_vectors(tmp_path)(["riverlamp"])[0], nlp("riverlamp").vector)


@pytest.mark.parametrize(("library", "name"), [("gensim", "v.bin"), ("spacy", "")])
def test_a_missing_extra_names_its_command(tmp_path, monkeypatch, library, name):
    monkeypatch.setitem(sys.modules, library, None)
    (tmp_path / "v.bin").touch()
    with pytest.raises(InputError, match=f"pip install {library}"):
        load_vectors(tmp_path / name)


def test_images_are_averaged_and_joined_to_text_at_unit_length(tmp_path):
    labels, pictures = ["dog", "cat", "dog", "elk"], [[2, 0], [1, 1], [4, 8], [5, 5]]
    np.savez(tmp_path / "i.npz", words=labels, vectors=pictures)
    write(
        tmp_path / "i.txt",
        [f"{word} {x} {y}" for word, (x, y) in zip(labels, pictures, strict=True)],
    )
    text = write(tmp_path / "v", ["dog 0 0 7", "cat 1 0 0", "idea 1 1 1"])
    for images in (tmp_path / "i.npz", tmp_path / "i.txt"):
        assert load_vectors(images=images)(["dog", "cat"]).tolist() == [[3, 4], [1, 1]]
        found = load_vectors(text, images=images)(["dog", "elk", "idea"])
        np.testing.assert_allclose(found[0], [0, 0, 1, 0.6, 0.8])
        assert np.isnan(found[1:]).all()


def test_a_model_of_images_or_of_both_refuses_text_alone(caoss, refusal, fitted, tmp_path):
    pictured = {word: vector[::-1] for word, vector in fitted.words.items()}
    images = ["--image-vectors", write_vectors(tmp_path / "i", pictured)]
    for name, vectors in (("alone", images), ("joined", [*images, *fitted.vectors])):
        caoss("fit", *vectors, *fitted.table, "--output", tmp_path / name)
        ours, addition, *_ = parse(caoss("evaluate", tmp_path / name, *vectors, *fitted.table).out)
        assert float(ours["median_rank"]) < 5 < float(addition["median_rank"])
        assert "not from the space" in refusal(
            "measure", tmp_path / name, *fitted.vectors, *fitted.table
        )


def test_a_checkpoint_reads_words_that_it_never_saw(caoss, corpus, prepared, tmp_path):
    from fairseq_ext.words.vectors import CheckpointVectors

    checkpoint = train(
        prepared, tmp_path, *STOCK, "--max-update", 1, "--disable-validation"
    ).checkpoint
    words = sorted({w for line in read(corpus / "train.xs") for w in line.split() if w.isalpha()})
    rows = [(u, v, u + v) for u, v in zip(words[:20], words[20:40], strict=True)]
    table = write_table(tmp_path / "t", [*rows, (words[0], "☃", "")])
    common = ["--vectors", checkpoint, "--compounds", table]
    assert "Fitted 20 distinct" in caoss("fit", *common, "--output", tmp_path / "model").err
    first, *_, last = parse(caoss("measure", tmp_path / "model", *common).out)
    wanted = cos(*CheckpointVectors(checkpoint)(rows[0][1:]))
    assert float(first["head_relatedness"]) == pytest.approx(wanted, abs=1e-5)
    assert last["missing"] == "head,compound"
