"""fairseq-ext segment and show."""

import gzip
import math
import os
import subprocess
import sys
import unicodedata
from collections import Counter
from html.parser import HTMLParser
from itertools import accumulate

import pytest
from fairseq.data.data_utils import post_process

from fairseq_ext.cli import main
from fairseq_ext.corpus.text import normalise
from fairseq_ext.plugin.stored import Side, open_side
from tests.commands import DPE_TASK, ext, generate, read, refused, write
from tests.folder.test_prepare import AWKWARD, stored_text

ODD = [
    *AWKWARD[:3],
    "",
    "  ",
    "a\rb\u2028c\x85d\fe\tf\xa0g",
    unicodedata.normalize("NFD", "gäden züm"),
    "@@",
]


@pytest.fixture
def segment(capsys):
    """Runs the command in this process, which has fairseq loaded already."""

    def lines(folder, checkpoint, *args):
        main(list(map(str, ["segment", folder, "--path", checkpoint, *args])))
        return capsys.readouterr().out.split("\n")[:-1]

    return lines


@pytest.fixture
def pair(corpus):
    return ["--source", corpus / "test.xs", "--input", corpus / "test.xt"]


@pytest.mark.parametrize("marker", ["sentencepiece", "subword_nmt"])
@pytest.mark.parametrize("kind", ["translation", "language model", "stock folder"])
def test_one_line_out_for_each_line_in_and_it_joins_back(kind, marker, segment, request, tmp_path):
    fixture, text = request.getfixturevalue, tmp_path / "my text.gz"
    text.write_bytes(gzip.compress("\r\n".join(ODD).encode("utf-8-sig")))
    if kind == "stock folder":
        folder = fixture("stock_folder")
        args = [
            folder,
            fixture("stock_folder_checkpoint"),
            "--source-subword-model",
            folder / "codes",
        ]
    else:
        args = [
            fixture("prepared"),
            fixture("dpe_checkpoint" if kind == "translation" else "lm_checkpoint"),
        ]
    args += [] if kind == "language model" else ["--source", text]
    found = segment(*args, "--input", text, "--marker", marker, "--buffer-size", 3)
    assert [post_process(line, marker) for line in found] == list(map(normalise, ODD))


def test_a_pipe_is_answered_line_by_line_with_nothing_else(corpus, prepared, lm_checkpoint):
    command = [sys.executable, "-m", "fairseq_ext", "segment", prepared, "--path", lm_checkpoint]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    with subprocess.Popen([*command, "--buffer-size", "1"], env=environment, **options) as process:
        for line in read(corpus / "test.xs")[:3]:
            print(line, file=process.stdin, flush=True)
            assert post_process(process.stdout.readline().strip(), "sentencepiece") == line
        assert process.communicate()[0] == ""


def test_best_pieces_and_scores_are_those_of_score_reference(
    segment, prepared, dpe_checkpoint, pair
):
    rows = [line.split("\t") for line in segment(prepared, dpe_checkpoint, *pair, "--scores")]
    wanted = generate(prepared, dpe_checkpoint, *DPE_TASK, "--score-reference", "--unnormalized")
    assert [pieces for *_, pieces in rows] == wanted.texts("H")
    marginals = [float(joint) - float(posterior) for joint, posterior, _ in rows]
    assert marginals == pytest.approx(wanted.scores(), abs=1e-3)


@pytest.mark.parametrize("temperature", [1, 3])
def test_the_n_best_sum_to_one_and_samples_follow_them(
    temperature, segment, prepared, lm_checkpoint, tmp_path
):
    args = [prepared, lm_checkpoint, "--input", write(tmp_path / "word", ["tegen zitüm"])]
    rows = [line.split("\t") for line in segment(*args, "--nbest", 9999, "--scores")]
    posteriors = {pieces: 2 ** float(posterior) for _, _, posterior, pieces in rows}
    assert len(posteriors) == len(rows) > 20 and sum(posteriors.values()) == pytest.approx(
        1, abs=1e-3
    )
    assert list(posteriors.values()) == sorted(posteriors.values(), reverse=True)
    assert segment(*args) == [rows[0][3]]
    drawn = Counter(segment(*args, "--sample", 4000, "--temperature", temperature))
    total = sum(posterior ** (1 / temperature) for posterior in posteriors.values())
    for pieces, posterior in posteriors.items():
        expected = 4000 * posterior ** (1 / temperature) / total
        assert abs(drawn[f"1\t{pieces}"] - expected) < 4 * math.sqrt(expected) + 2


def test_samples_follow_the_seed_and_not_the_shards_or_buffer(
    segment, prepared, dpe_checkpoint, pair
):
    args = [prepared, dpe_checkpoint, *pair, "--sample", 2, "--temperature", 5]
    whole = segment(*args)
    shards = [
        segment(*args, "--num-shards", 3, "--shard-id", i, "--buffer-size", 5) for i in range(3)
    ]
    assert [line for shard in shards for line in shard] == whole != segment(*args, "--seed", 2)
    assert [line.split("\t")[0] for line in whole] == [str(1 + i // 2) for i in range(80)]


def test_files_in_pieces_give_what_raw_ones_do(
    segment, stock_folder, stock_folder_checkpoint, pair
):
    args = [stock_folder, stock_folder_checkpoint]
    pieces = [
        "--source",
        stock_folder / "test.xs",
        "--input",
        stock_folder / "test.xt",
        "--input-pieces",
    ]
    assert segment(*args, *pieces) == segment(
        *args, *pair, "--source-subword-model", stock_folder / "codes"
    )
    with pytest.raises(SystemExit, match="--source-subword-model"):
        segment(*args, *pair)


def test_a_folder_becomes_a_folder_whole_or_in_shards(
    segment, corpus, prepared, dpe_checkpoint, pair, tmp_path
):
    segment(prepared, dpe_checkpoint, "--destdir", tmp_path / "all")
    assert {p.name for p in (tmp_path / "all").iterdir()} == {p.name for p in prepared.iterdir()}
    assert stored_text(tmp_path / "all", "train", "xt") == read(corpus / "train.xt")
    for name, same in (("train.xs-xt.xs.bin", True), ("train.xs-xt.xt.bin", False)):
        assert ((tmp_path / "all" / name).read_bytes() == (prepared / name).read_bytes()) == same
    stored = generate(tmp_path / "all", dpe_checkpoint, *DPE_TASK, "--score-reference").texts("T")
    assert stored == segment(prepared, dpe_checkpoint, *pair)
    segment(
        prepared,
        dpe_checkpoint,
        "--destdir",
        tmp_path / "last",
        "--num-shards",
        60,
        "--shard-id",
        59,
    )
    for side in ("xs", "xt"):
        assert (
            stored_text(tmp_path / "last", "train", side) == read(corpus / f"train.{side}")[-100:]
        )
    assert len(open_side(tmp_path / "last", Side("valid", "xs-xt", "xt"))[0]) == 40


@pytest.mark.parametrize(
    "source, text, message",
    [
        (["a"], ["a", "b"], r"text has 2, .*source has 1"),
        (
            ["a", "a"],
            ["a", "z " * 2000],
            "text, line 2: at least .* pieces, and the model takes 1,024",
        ),
        (["a", "z" * 2000], ["a", "a"], "source, line 2: at least"),
    ],
)
def test_a_refusal_leaves_no_output(
    source, text, message, segment, prepared, dpe_checkpoint, tmp_path
):
    files = [
        "--source",
        write(tmp_path / "source", source),
        "--input",
        write(tmp_path / "text", text),
    ]
    with pytest.raises(SystemExit, match=message):
        segment(prepared, dpe_checkpoint, *files, "--buffer-size", 1, "--output", tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["source", "text"]


def test_the_wrong_model_folder_or_destination_is_refused(
    segment, prepared, stock_folder, dpe_checkpoint, pair, tmp_path
):
    mine = write(tmp_path / "mine", ["kept"])
    for args, message in [
        ([stock_folder, dpe_checkpoint, *pair], "trained with another source vocabulary"),
        ([prepared, dpe_checkpoint, *pair, "--input-pieces"], "is not in ▁ pieces"),
        (
            [prepared, dpe_checkpoint, "--destdir", tmp_path / "new", "--num-shards", 9999],
            "too few",
        ),
        ([prepared, dpe_checkpoint, *pair[2:]], "name that with --source"),
        ([prepared, dpe_checkpoint, *pair, "--output", mine], "already holds data"),
    ]:
        with pytest.raises(SystemExit, match=message):
            segment(*args)
    assert read(mine) == ["kept"]
    assert "not a whole fairseq checkpoint" in refused(
        "fairseq_ext", "segment", prepared, "--path", mine
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_stays_flat_with_ten_times_the_text(corpus, prepared, lm_checkpoint, tmp_path):
    script = "from fairseq_ext.cli import main; main(); print(open('/proc/self/status').read())"
    peaks = []
    for times in (1, 1, 10):  # the first run may have to compile
        text = write(tmp_path / "text", read(corpus / "train.xs") * times)
        args = [
            "segment",
            prepared,
            "--path",
            lm_checkpoint,
            "--input",
            text,
            "--output",
            os.devnull,
        ]
        status = subprocess.check_output([sys.executable, "-c", script, *args], text=True)
        peaks.append(int(status.split("VmHWM:")[1].split()[0]))
    assert peaks[2] < 1.1 * peaks[1]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.cells, self.numbers, self.inside = set(), [], [], None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.inside = tag
        if tag == "td":
            self.cells.append("")
        if tag == "i" and self.cells and ("class", "passed") not in attributes:
            self.cells[-1] += " "

    def handle_endtag(self, tag):
        self.inside = "td" if tag in ("i", "sub") and self.cells else None

    def handle_data(self, data):
        if self.inside == "td":
            self.cells[-1] += data
        elif self.inside == "sub" and self.cells:
            self.numbers.append(int(data))


def test_the_page_shows_both_segmentations_and_text_stays_text(
    segment, corpus, prepared, dpe_checkpoint, tmp_path
):
    import sentencepiece as spm

    hostile, lines = "<script>x</script>&amp;", read(corpus / "test.xt")[:9]
    files = ["--source", write(tmp_path / "source", [*read(corpus / "test.xs")[:9], hostile])]
    files += ["--input", write(tmp_path / "text", [*lines, hostile])]
    page = Page(ext("show", "segmentation", prepared, "--path", dpe_checkpoint, *files).out)
    bpe = spm.SentencePieceProcessor(str(prepared / "sentencepiece.bpe.model"))
    assert " ".join(page.cells[:-2:2]) == " ".join(bpe.encode(" ".join(lines), out_type=str))
    assert " ".join(page.cells[1::2]) == " ".join(segment(prepared, dpe_checkpoint, *files))
    assert not page.tags & {"script", "link", "img"}


def test_the_page_gives_each_boundarys_posterior(segment, prepared, lm_checkpoint, tmp_path):
    files = ["--input", write(tmp_path / "word", ["enitenümit"])]
    wanted = Counter()
    for row in segment(prepared, lm_checkpoint, *files, "--nbest", 9999, "--scores"):
        *_, posterior, pieces = row.split("\t")
        for cut in accumulate(map(len, pieces.split()[:-1])):
            wanted[cut] += 100 * 2 ** float(posterior)
    page = Page(ext("show", "segmentation", prepared, "--path", lm_checkpoint, *files).out)
    shown = [percent for _, percent in sorted(wanted.items()) if percent >= 2]
    assert page.numbers == pytest.approx(shown, abs=0.6) and min(shown) < 95


@pytest.mark.gpu
def test_a_gpu_segments_as_the_cpu_does(segment, prepared, dpe_checkpoint, pair):
    for mode in ([], ["--sample"], ["--nbest", 2]):
        args = [prepared, dpe_checkpoint, *pair, *mode]
        assert segment(*args) == segment(*args, "--cpu")
