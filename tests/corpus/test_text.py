import gzip

import pytest

from fairseq_ext.corpus.text import MAX_LINE_BYTES, normalise, read_lines, read_parallel
from fairseq_ext.errors import InputError

LINES = ["Grüße, a b.", "", "x² … <unk> </s> @@ | ￨ _ # [ROOT]"]
CLEAN = "".join(f"{line}\n" for line in LINES)
SAVED_FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no final newline": CLEAN[:-1],
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "blank line": CLEAN.replace("\n\n", "\n \t\n"),
    **{
        f"inner {space!r}": CLEAN.replace("a b", f"a{space}b")
        for space in ["\r", "\u2028", "\x85", "\f", "\t", "\xa0", "  "]
    },
}


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("name", ["a file.txt", "a file.gz"])
def test_a_saved_file_reads_as_the_clean_one(form, name, tmp_path):
    data = SAVED_FORMS[form].encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    assert list(read_lines(tmp_path / name)) == LINES


@pytest.mark.parametrize(
    "name, data, message",
    [
        ("f", b"fine\nGr\xfc\xdfe\n", "f, line 2: byte 3 is not UTF-8"),
        ("f", "text\n".encode("utf-16"), "f, line 1: byte 1 is not UTF-8"),
        ("f", "text\n".encode("utf-16-le"), "f, line 1: holds a zero byte"),
        ("f", b"\n" + b"a" * (MAX_LINE_BYTES + 1), "f, line 2: longer than the limit"),
        ("f.gz", b"plain text", "f.gz, line 1: not valid gzip"),
        ("f.gz", gzip.compress(b"a\nb\n")[:-9], r"f.gz, line \d: not valid gzip"),
    ],
    ids=["latin-1", "utf-16", "utf-16-le", "long", "not gzip", "cut gzip"],
)
def test_bad_bytes_are_refused_with_file_line_and_cause(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        list(read_lines(tmp_path / name))


def test_sides_of_different_lengths_are_refused_with_both_counts(tmp_path):
    (tmp_path / "a").write_text("1\n2\n")
    (tmp_path / "b").write_text("1\n2\n3\n4\n5\n")
    with pytest.raises(InputError, match=r"a has 2, .*b has 5"):
        list(read_parallel([tmp_path / "a", tmp_path / "b"]))


def test_compatibility_characters_are_left_alone():
    assert normalise(" ﬁ  …\t²Ａ ") == "ﬁ … ²Ａ"
