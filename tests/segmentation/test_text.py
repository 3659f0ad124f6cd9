import random

import numpy as np
import pytest
from fairseq.data.data_utils import post_process

from fairseq_ext.lattice.spelling import Spelling
from fairseq_ext.segmentation.joined import Joined
from fairseq_ext.segmentation.text import spell_lines, write_pieces
from tests.lattice.test_build import SPECIAL


def random_split(spelling, line, rng):
    (spelt,) = spell_lines(spelling, [line])
    joined = Joined(spelling, [spelt.characters])
    scores = np.where(joined.arcs >= 0, 0.0, -np.inf)
    (pieces,) = joined.pieces(joined.sample(scores, np.random.default_rng(rng.randrange(99))))
    return pieces, spelt.split(spelling.lengths[pieces])


@pytest.mark.parametrize("marker", ["▁", "@@"])
@pytest.mark.parametrize("seed", range(5))
def test_any_line_has_a_path_and_joins_back_under_either_marker(marker, seed):
    """The vocabularies have holes: characters that are only known inside longer pieces."""
    rng = random.Random(seed)
    stems = ["".join(rng.choices("ab@", k=rng.randint(1, 3))) for _ in range(12)]
    marked = ["▁" + stem if marker == "▁" else stem + "@@" for stem in stems[:6]]
    plain = [stem for stem in stems[6:] if not stem.endswith("@@")]
    spelling = Spelling([*SPECIAL, *dict.fromkeys(marked + plain)])
    for _ in range(60):
        line = " ".join("".join(rng.choices("ab@@ 🙂", k=rng.randint(0, 14))).split())
        _, pieces = random_split(spelling, line, rng)
        assert post_process(write_pieces(pieces, "▁"), "sentencepiece") == line
        assert post_process(write_pieces(pieces, "@@"), "subword_nmt") == line


@pytest.mark.parametrize(
    "symbols, wanted",
    [(["▁ab", "ab", "▁"], "▁ab ☃ ☃ ab ▁ab ☃"), (["ab@@", "ab"], "ab@@ ☃@@ ☃@@ ab ab@@ ☃")],
)
def test_each_unknown_character_is_one_piece_and_spares_its_neighbours(symbols, wanted):
    spelling = Spelling([*SPECIAL, *symbols])
    for seed in range(5):
        ids, pieces = random_split(spelling, "ab☃☃ab ab☃", random.Random(seed))
        assert write_pieces(pieces, spelling.marker).replace("▁ ", "▁") == wanted
        assert list(ids).count(3) == 3


def test_byte_fallback_pieces_are_never_split():
    spelling = Spelling([*SPECIAL, "▁", "<0x41>", *"<0x41>"])
    assert spelling.lengths[5] == 1
