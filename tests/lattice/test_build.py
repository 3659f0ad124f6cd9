import random

import numpy as np
import pytest

from fairseq_ext.lattice.build import build_lattices
from fairseq_ext.lattice.spelling import Spelling, padded

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]


def written(symbol, marker):
    if symbol in SPECIAL or symbol.startswith("madeupword"):
        return "$" if symbol == "</s>" else "?"
    return symbol if marker == "▁" else (symbol + " ").replace("@@ ", "")


@pytest.mark.parametrize("marker", ["▁", "@@"])
@pytest.mark.parametrize("seed", range(10))
def test_arcs_and_inputs_match_string_search(marker, seed):
    rng = random.Random(seed)
    stems = ["".join(rng.choices("abö", k=rng.randint(1, 5))) for _ in range(30)]
    marked = ["▁" + stem if marker == "▁" else stem + "@@" for stem in stems[:15]]
    symbols = [*SPECIAL, *dict.fromkeys(marked + stems[15:]), "madeupword0000"]
    ids = {written(s, marker): i for i, s in enumerate(symbols[:-1]) if i >= 2}
    usable = [0, *range(2, len(symbols))]
    sentences = [[*rng.choices(usable, k=rng.randint(0, 9)), 2] for _ in range(5)]

    spelling = Spelling(symbols)
    lattices = build_lattices(spelling, spelling.spell(padded(sentences)))

    assert spelling.marker == marker
    inputs = iter(lattices["inputs"].tolist())
    for pieces, arcs, length in zip(sentences, lattices["arcs"], lattices["lengths"], strict=True):
        text = "".join(written(symbols[piece], marker) for piece in pieces)
        assert length == len(text)
        found = {(t, k): int(arcs[t, k]) for t, k in (arcs >= 0).nonzero().tolist()}
        spans = [(t, k) for t in range(len(text)) for k in range(len(text) - t)]
        assert found == {(t, k): ids[s] for t, k in spans if (s := text[t : t + k + 1]) in ids}
        for t in range(len(text)):
            read = "$" + text[:t]
            longest = next((ids[read[j:]] for j in range(t + 1) if read[j:] in ids), 1)
            assert next(inputs)[1:] == [longest, t]


def test_left_padding_and_a_bare_marker_are_understood():
    spelling = Spelling([*SPECIAL, "@@", "@@@", "@"])
    at, end = spelling.alphabet["@"], spelling.alphabet[" "]
    text = spelling.spell(np.array([[1, 4, 2], [5, 6, 2]]))
    assert text.tolist() == [[at, at, end, 2]] * 2
