import gzip
import json
import os
import random
import subprocess
import sys
from itertools import count, islice

import pytest

from fairseq_ext.corpus.annotators import MAX_CHARACTERS, Annotator, Word, load_annotator
from fairseq_ext.corpus.text import normalise, read_raw_lines
from fairseq_ext.corpus.treebank import read_treebank
from fairseq_ext.errors import InputError
from tests.commands import ext, refused, write

AWKWARD = [
    "Der Hund schläft. Die Katze nicht! Warum?",
    "",
    "_",
    "# text = a|b _ ￨ @@ <unk> </s> [ROOT] SpaceAfter=No",
    " \t",
    " zwei\tMa\u0308nner\u00a0 und\u2028ein\rHund\x0c… m²",
    "„Ja“,sagte er(🙂)你好",
    "1-2 0.1 #",
    "Siehe https://example.org/" + "a" * 280,
]


def rows(block):
    return [row.split("\t") for row in block.split("\n") if "\t" in row]


def assert_one_exact_tree_a_line(annotator, lines):
    for line, block in zip(lines, annotator.conllu(lines), strict=True):
        without_comments = [row for row in block.split("\n") if not row.startswith("#")]
        spelt = [sentence.text for sentence in read_treebank(without_comments, "block")]
        assert "".join(spelt) == normalise(line)
        roots = [row[6:8] for row in rows(block) if row[6] == "0" or row[7].lower() == "root"]
        assert roots == [["0", "root"]] * len(spelt)
    assert [sentence.text for sentence in annotator.sentences(lines)] == list(map(normalise, lines))


def at_spaces(texts):
    """A pipeline that makes every word a root."""
    return [
        [(form, [Word(form, head=0, deprel="ROOT")]) for form in text.split()] for text in texts
    ]


def test_several_roots_become_one_tree():
    assert_one_exact_tree_a_line(Annotator(at_spaces, batch_size=2), AWKWARD)


def test_a_blank_line_is_a_block_of_comments():
    assert list(Annotator(at_spaces).conllu([" "])) == ["# sent_id = 1\n# text = \n\n"]


@pytest.mark.parametrize(
    "forms", [["a", "B"], ["a"], ["a", "b", "c"], ["a ", "b"], ["a", "", "b"], []]
)
def test_a_line_that_the_pipeline_changes_is_left_unannotated(forms):
    annotator = Annotator(lambda texts: [[(form, [Word(form)]) for form in forms]])
    assert list(annotator.conllu(["a b"])) == ["# sent_id = 1\n# text = a b\n\n"]
    assert [(found.text, found.tokens) for found in annotator.sentences(["a b"])] == [("a b", ())]


def test_lines_stream_in_batches_and_a_pipeline_cannot_print_among_them(capsys):
    def noisy(texts):
        print(len(texts))
        return at_spaces(texts)

    blocks = islice(Annotator(noisy, batch_size=3).conllu(map(str, count())), 5)
    assert [rows(block)[0][1] for block in blocks] == list("01234")
    assert capsys.readouterr() == ("", "3\n3\n")


def test_an_overlong_line_is_refused_by_its_number(tmp_path):
    lines = ["a" * MAX_CHARACTERS, "a" * (MAX_CHARACTERS + 1)]
    with pytest.raises(InputError, match=r"line 2: 10,001 characters.* 10,000"):
        Annotator(at_spaces).sentences(lines)
    text = write(tmp_path / "text", lines)
    options = ["--model", "never_loaded", "--input", text, "--output", tmp_path / "out"]
    assert refused("fairseq_ext", "annotate", *options).startswith(f"{text}, line 2:")
    assert list(tmp_path.iterdir()) == [text]


def test_importing_loads_no_large_library():
    code = "import sys, fairseq_ext.cli.annotate; assert not {'spacy', 'stanza', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("library", "model"), [("spacy", "de_core_news_sm"), ("stanza", "stanza:de")]
)
def test_a_missing_library_gives_its_pip_command(monkeypatch, library, model):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=f"pip install {library}$"):
        load_annotator(model)


@pytest.mark.parametrize(
    ("library", "model", "message"),
    [
        ("spacy", "xx_no_such_sm", "python -m spacy download xx_no_such_sm$"),
        ("spacy", "de", "stanza:LANG"),
        ("spacy", "{folder}", "spaCy can't load"),
        ("stanza", "stanza:", "expected stanza:LANG"),
        ("stanza", "stanza:de:{folder}", r'stanza.download\("de", model_dir='),
    ],
)
def test_a_missing_model_says_what_would_do(tmp_path, library, model, message):
    pytest.importorskip(library)
    with pytest.raises(InputError, match=message):
        load_annotator(model.format(folder=tmp_path))


@pytest.fixture(scope="module")
def german():
    pytest.importorskip("spacy")
    if not os.environ.get("FAIRSEQ_EXT_SPACY"):
        pytest.skip("needs a German spaCy pipeline's name or folder in FAIRSEQ_EXT_SPACY")
    return load_annotator(os.environ["FAIRSEQ_EXT_SPACY"])


def test_spacy_gives_one_exact_tree_a_line(german):
    assert_one_exact_tree_a_line(german, AWKWARD)


def test_spacy_gives_lemmas_and_traits(german):
    token = german.sentences(["Sie spielt mit den Kindern."])[0].tokens[4]
    assert (token.form, token.lemma, token.space_after) == ("Kindern", "Kind", False)
    assert {"upos=NOUN", "Case=Dat", "Number=Plur"} <= set(token.traits)


def test_spacy_without_a_parser_gives_no_heads():
    pytest.importorskip("spacy")
    (block,) = load_annotator("blank:de").conllu(["Ja, gut"])
    assert [row[1:8] for row in rows(block)] == [[form, *"______"] for form in ("Ja", ",", "gut")]


def test_the_command_agrees_with_the_annotator(german, tmp_path):
    text, output = "\ufeff" + "\r\n".join(AWKWARD), tmp_path / "out.conllu.gz"
    (tmp_path / "in.gz").write_bytes(gzip.compress(text.encode()))
    command = ["annotate", "--model", os.environ["FAIRSEQ_EXT_SPACY"]]
    assert ext(*command, "--input", tmp_path / "in.gz", "--output", output).out == ""
    assert list(read_treebank(read_raw_lines(output), output)) == german.sentences(AWKWARD)
    assert ext(*command, "--batch-size", 1, stdin=text).out == "".join(german.conllu(AWKWARD))


CONTRACTIONS = {"zum": "zu", "im": "in", "vom": "von"}


def write_toy_treebank(folder):
    """Sentences like "Anna geht zum Haus.", as CoNLL-U and as the tokenizer's text and labels."""
    pick, blocks, texts, labels = random.Random(1).choice, [], [], []
    for _ in range(60):
        name, verb = pick(["Anna", "Otto", "Er"]), pick(["geht", "wohnt", "kommt"])
        fused, noun = pick(list(CONTRACTIONS)), pick(["Haus", "Markt", "See"])
        table = f"""1 {name} {name} PROPN NE Case=Nom 2 nsubj _ _
            2 {verb} {verb[:-1]}en VERB VVFIN Tense=Pres 0 root _ _
            3-4 {fused} _ _ _ _ _ _ _ _
            3 {CONTRACTIONS[fused]} {CONTRACTIONS[fused]} ADP APPR _ 5 case _ _
            4 dem der DET ART Case=Dat 5 det _ _
            5 {noun} {noun} NOUN NN Case=Dat 2 obl _ SpaceAfter=No
            6 . . PUNCT $. _ 2 punct _ _"""
        blocks += ["\t".join(row.split()) for row in table.split("\n")] + [""]
        texts.append(f"{name} {verb} {fused} {noun}.")
        # A token's last character is 1; 2 if the sentence ends there; 3 if it is a multiword token.
        ends = zip((name, verb, fused, noun), "1131", strict=True)
        labels.append("0".join(end.zfill(len(form)) for form, end in ends) + "2")
    write(folder / "toy.conllu", blocks)
    write(folder / "toy.txt", [" ".join(texts)])
    write(folder / "toy.labels", ["0".join(labels)])
    write(folder / "toy.json", ["[]"])


def train_stanza(folder):
    """A model folder with all five processors, from Stanza's own trainers."""
    from stanza.models import lemmatizer, mwt_expander, parser, tagger, tokenizer

    folder.mkdir()
    write_toy_treebank(folder)
    toy = folder / "toy"
    treebank = ["--train_file", f"{toy}.conllu", "--eval_file", f"{toy}.conllu"]
    small = "--no_pretrain --no_char --hidden_dim 16 --deep_biaff_hidden_dim 16 --num_layers 1 --dropout 0 --word_dropout 0 --word_cutoff 1 --lr 0.02 --max_steps 30 --eval_interval 30 --batch_size 60"
    text = [f"--{dev}{kind}_file={toy}.{suffix}" for dev in ("", "dev_") for kind, suffix in (("txt", "txt"), ("label", "labels"))]  # fmt: skip
    steps = {
        "tokenize": (tokenizer, [*text, f"--mwt_json_file={toy}.json"], "--steps 60 --lr0 0.02 --hidden_dim 16 --batch_size 8 --max_seqlen 300 --dropout 0 --unit_dropout 0.05"),
        "mwt": (mwt_expander, [*treebank, f"--gold_file={toy}.conllu"], "--dict_only"),
        "pos": (tagger, treebank, small),
        "lemma": (lemmatizer, treebank, "--dict_only"),
        "depparse": (parser, treebank, f"{small} --no_checkpoint"),
    }  # fmt: skip
    for name, (trainer, files, options) in steps.items():
        saving = [f"--save_dir={folder / 'de' / name}", "--save_name=toy.pt", "--shorthand=de_toy"]
        language = [] if trainer is lemmatizer else ["--lang=de"]
        trainer.main([*files, *saving, *language, *options.split(), "--cpu"])
    default = dict.fromkeys([*steps, "ner"], "toy")  # there is no NER model, and none is needed
    german = {"packages": {"default": default}, **{name: {"toy": {}} for name in default}}
    write(folder / "resources.json", [json.dumps({"de": german})])


@pytest.fixture(scope="module")
def toy_stanza(once):
    pytest.importorskip("stanza")
    return load_annotator(f"stanza:de:{once('stanza', train_stanza)}")


def test_stanzas_multiword_tokens_become_ranges(toy_stanza):
    lines = ["Anna geht zum Haus.", "", "Otto wohnt im See. Er kommt vom Markt."]
    first, _, last = map(rows, toy_stanza.conllu(lines))
    assert [" ".join(row[:6]) for row in first[2:5]] == [
        "3-4 zum _ _ _ _",
        "3 zu zu ADP APPR _",
        "4 dem der DET ART Case=Dat",
    ]
    assert [row[6].isdecimal() for row in first[2:5]] == [False, True, True]
    assert [row[:2] for row in last if "-" in row[0]] == [["3-4", "im"], ["9-10", "vom"]]
    token = toy_stanza.sentences(lines)[0].tokens[2]
    assert (token.form, token.lemma) == ("zum", "zu+der")


def test_stanza_gives_one_exact_tree_a_line(toy_stanza):
    assert_one_exact_tree_a_line(toy_stanza, AWKWARD)
