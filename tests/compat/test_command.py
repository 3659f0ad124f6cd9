import gzip
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import sentencepiece as spm

from fairseq_ext.cli import main
from fairseq_ext.compat import gap, measure_segmented
from tests.commands import ext, read, write
from tests.compat.conftest import table


def prepare(summary):
    """Run the commands that end a summary."""
    for command in re.findall("^fairseq-ext (prepare .*)", summary, re.MULTILINE):
        main(shlex.split(command))


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_the_recommended_folder_has_the_measured_tokens_and_gap(compat, pair, kind):
    from gensim.models import Word2Vec

    prepare(compat(*pair, "--sizes", "80,120", "--sizes", "90,130", "--subword-type", kind, "--seeds", 2))  # fmt: skip
    best = min(table("out/gap.tsv"), key=lambda row: float(row["gap"]))
    rates = {(row["language"], row["size"]): row for row in table("out/rates.tsv")}
    logs = []
    for path, side in zip(pair, "ab", strict=True):
        name, size = best[f"language_{side}"], best[f"size_{side}"]
        model = spm.SentencePieceProcessor(f"data.xs-xt/sentencepiece.{name}.model")
        lines = model.encode(read(path), out_type=str)
        assert (len(model), sum(map(len, lines))) == (int(size), int(rates[name, size]["tokens"]))
        pieces = str(write(Path("pieces"), map(" ".join, lines)))
        absolute = float(rates[name, size]["absolute_rate"])
        assert measure_segmented(Path(pieces)).absolute_rate == pytest.approx(absolute)
        models = [Word2Vec(corpus_file=pieces, sg=1, min_count=1, workers=1, seed=s) for s in (0, 1)]  # fmt: skip
        logs.append([np.log(np.linalg.svd(m.wv.vectors.astype(float))[1][:40]) for m in models])
    gaps = np.square(np.subtract(*logs)).sum(1)
    assert float(best["gap"]) == pytest.approx(gaps.mean())
    assert float(best["deviation"]) == pytest.approx(gaps.std(ddof=1))


def test_wordpiece_repeats_and_explains_its_limits(compat, pair):
    pytest.importorskip("tokenizers.trainers")
    arguments = *pair, "--sizes", "9,150,90000", "--subword-type", "wordpiece"
    summary, rates = compat(*arguments), table("out/rates.tsv")
    assert int(rates[0]["tokens"]) == len("".join(pair[0].read_text("utf-8").split()))
    assert f"ask for at least {rates[0]['size']}" in summary and "ask for at most" in summary
    assert rates[1]["size"] == "150" and float(rates[1]["absolute_rate"]) < 0.8
    prepare(summary)
    shutil.rmtree("out")
    assert (compat(*arguments), table("out/rates.tsv")) == (summary, rates)


def test_three_languages_with_any_names_and_lengths(compat, pair):
    odd = "<img src=x>$_^$&\"'中"
    Path("one b.txt.gz").write_bytes(gzip.compress(pair[0].read_bytes().replace(b"\n", b"\r\n")))
    files = "one b.txt.gz", pair[0], write(Path(f"{odd}.txt"), read(pair[1])[:150])
    pieces = write(Path("<b>"), ["▁a b"])
    summary = compat(*files, "--sizes", "80,120", "--rate", 0.6, "--segmented", pieces)
    rows = table("out/gap.tsv")
    assert [row["language_b"] for row in rows] == ["xs"] * 4 + [odd] * 8
    assert [float(row["gap"]) == 0 for row in rows[:4]] == [True, False, False, True]
    assert {row["length_parity"] for row in rows[4:]} == {""}
    assert "(one b has 200, xs has 200," in summary
    assert f"at size {table('out/curves.tsv')[0]['size_for_rate']} by its curve" in summary
    page = Path("out/report.html").read_text("utf-8")
    assert "<img" not in page and "<b>" not in page and "&lt;img src=x&gt;$_^$" in page
    assert page.count('class="grid"') == 3 and "★☆ 0.000" in page
    assert not re.search(r'(src|href)="[^#]', page)
    prepare(summary)
    assert all(Path(f"data.{name}/dict.txt").exists() for name in ("one b", "xs", odd))


def test_a_treebank_is_measured_as_its_text_and_prepared_as_a_treebank(compat, treebanks, pair):
    blocks = (treebanks / "train.xs.conllu").read_text("utf-8").split("\n\n")[:200]
    treebank = write(Path("xs.conllu"), [f"{block}\n" for block in blocks])
    prepare(compat(treebank, pair[1], "--sizes", 80))
    assert Path("data.xs-xt/lexicon.xs.json").exists()
    rates = table("out/rates.tsv")
    compat(*pair, "--sizes", 80)
    assert table("out/rates.tsv") == rates


def test_an_interrupted_run_resumes_and_no_cell_serves_other_input(compat, pair, monkeypatch):
    trained, spectrum = [], gap.spectrum

    def counted(vectors):
        trained.append(vectors)
        if len(trained) == 4:
            raise OSError("the disk is full")
        return spectrum(vectors)

    def trains(*args):
        before = len(trained)
        compat(copy, pair[1], "--sizes", "80,120", "--workers", 1, *args)
        return len(trained) - before

    copy = shutil.copy(pair[0], ".")
    monkeypatch.setattr(gap, "spectrum", counted)
    with pytest.raises(SystemExit, match="the disk is full"):
        trains()
    assert [path.name for path in Path("out").iterdir()] == ["compat-cells"]
    assert trains() == 1
    next(Path("out/compat-cells").glob("spectrum-*")).write_text("[1")
    assert trains("--seeds", 2) == 1 + 4
    assert trains("--subword-type", "unigram") == 4
    write(Path(copy), read(pair[0])[::-1])
    assert trains() == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.de", "two or more languages"),
        ("a.de a.de", "a language name of its own"),
        ("a.de none.en", "found no none.en"),
        ("a.de blank.en", "blank.en: no sentences"),
        ("a.de latin.en", "latin.en, line 2: byte 1 is not UTF-8"),
        ("a.de a.en --sizes 5,6", "a.en: none of the sizes fits.*at least 8"),
        ("a.de a.en --sizes 900", r"a.en: none of the sizes fits.*at most \d+"),
        ("a.de a.en --sizes 9 --sizes 9 --sizes 9", "--sizes: expected one for each of 2"),
        ("a.de a.en --output .", "already holds other data"),
        ("a.de a.en --steps 5", "without --contextual"),
        ("a.de a.en --contextual", "needs 20 distinct held-out lines"),
        ("a.de long.en --contextual", "a.de has 1, long.en has 2"),
        ("--segmented a.de --marker ▁", "it has no word"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(compat, arguments, message):
    files = {"a.de": b"a b", "a.en": b"a b c", "blank.en": b" \n", "latin.en": b"a\n\xe4", "long.en": b"a\nb"}  # fmt: skip
    for name, content in files.items():
        Path(name).write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        compat(*arguments.split())
    assert {path.name for path in Path().iterdir()} == set(files)


@pytest.mark.parametrize(
    ("module", "install"),
    [("gensim", "gensim"), ("matplotlib", "matplotlib"), ("tokenizers.trainers", "'tokenizers")],
)
def test_a_missing_extra_gives_its_command(compat, pair, monkeypatch, module, install):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SystemExit, match=f"pip install {install}"):
        compat(*pair, "--subword-type", "wordpiece")
    assert not Path("out").exists()


def test_chinese_keeps_the_sizes_above_its_alphabet(extras, shared, tmp_path):
    files = shared / "ntrex/eng.txt.gz", shared / "ntrex/zho-CN.txt.gz"
    out = ext("compat", *files, "--sizes", "4000,99000", "--sizes", "500,1000,4000", "--seeds", 1, "--output", tmp_path).out  # fmt: skip
    assert re.search("500, 1000 left out for zho-CN: .* at least 2,305", out)
    assert re.search("99000 left out for eng: .* at most", out)
    assert "the noise is unknown" in out and "Recommended sizes: eng 4000, zho-CN 4000" in out
