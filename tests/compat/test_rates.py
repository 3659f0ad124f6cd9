import csv
import gzip
import math
from pathlib import Path

import numpy as np
import pytest

from fairseq_ext.compat import fit_curve, measure_segmented
from tests.commands import ext, write
from tests.compat.conftest import table


def test_learned_rates_match_a_worked_example(compat):
    """Both texts have c = 7: two letters, ▁ and four specials.

    "ab ab ab b" is 11 characters with its four ▁. The first merge saves 3 tokens, and the second
    makes ▁ab and saves 3 more. "xy y y" is 7 characters; its first merge is ▁y, and saves 2.
    """
    files = write(Path("t.aa"), ["ab ab ab b"]), write(Path("t.bb"), ["xy y y"])
    summary = compat(*files, "--sizes", "8,9", "--sizes", "8")
    expected = [
        ("aa", 7, 11, 1, 1, 11 / 4, 1),
        ("aa", 8, 8, 8 / 11, (8 / 8) / (11 / 7), 8 / 4, 1),
        ("aa", 9, 5, 5 / 11, (5 / 9) / (11 / 7), 5 / 4, 1),
        ("bb", 7, 7, 1, 1, 7 / 3, 7 / 11),
        ("bb", 8, 5, 5 / 7, (5 / 8) / (7 / 7), 5 / 3, 5 / 8),
    ]
    names = "size", "tokens", "absolute_rate", "relative_rate", "pieces_per_word", "length_parity"
    found = [(row["language"], *(float(row[n]) for n in names)) for row in table("out/rates.tsv")]
    assert found == [pytest.approx(row) for row in expected]
    assert [float(row["length_parity"]) for row in table("out/gap.tsv")] == [5 / 8, 5 / 5]
    assert "singular values, not 40" in summary


@pytest.mark.parametrize(
    ("line", "characters", "alphabet"),
    [("▁a b ▁a b ▁c ▁a b ▁ab", 14, 4), ("a@@ b a@@ b c a@@ b ab", 9, 3), ("a ##b a ##b c a ##b ab", 9, 4)],
)  # fmt: skip
def test_a_segmented_file_matches_a_worked_example(tmp_path, line, characters, alphabet):
    """Five words in eight tokens, of four pieces that occur 3, 3, 1 and 1 times."""
    rates = measure_segmented(write(tmp_path / "pieces", [line, ""]))
    assert (rates.size, rates.tokens, rates.pieces_per_word) == (8, 8, 8 / 5)
    assert rates.absolute_rate == pytest.approx(8 / characters)
    assert rates.relative_rate == pytest.approx((8 / 8) / (characters / (alphabet + 4)))
    bits = [math.log2(8 / 3)] * 6 + [3] * 2
    assert (rates.bits_mean, rates.bits_variance) == pytest.approx((np.mean(bits), np.var(bits)))
    renyi_entropy = math.log2(2 * (3 / 8) ** 2.5 + 2 * (1 / 8) ** 2.5) / -1.5
    assert rates.renyi_efficiency == pytest.approx(renyi_entropy / 2)


def test_segmented_files_alone_go_to_standard_output(tmp_path):
    untidy = tmp_path / 'a "b\t.gz'
    untidy.write_bytes(gzip.compress("\ufeff▁a  b\r\n▁c".encode()))
    out = ext("compat", "--segmented", untidy, "-", stdin="▁ a b ▁ c\n").out
    rows = csv.DictReader(out.splitlines(), delimiter="\t")
    assert [(r["language"], r["absolute_rate"], r["length_parity"]) for r in rows] == [
        (str(untidy), "0.6", "1"),
        ("-", "1", "1.6666667"),
    ]


def test_a_planted_curve_is_recovered_and_inverted(extras):
    sizes = [200, 500, 2000, 16000]
    curve = fit_curve(80, sizes, [0.8 * (size / 80) ** -0.5 + 0.2 for size in sizes])
    assert (curve.a, curve.beta) == pytest.approx((0.2, -0.5), abs=1e-5)
    assert [curve.size(rate) for rate in (1, 0.6, 0.4, 0.19)] == [80, 320, 1280, None]
    assert fit_curve(80, [80, 200], [1, 0.5]) is None
