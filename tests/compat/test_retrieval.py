import random
from pathlib import Path

import numpy as np
import pytest
import torch

from fairseq_ext.compat.masked_model import hits
from fairseq_ext.compat.retrieval import set_exercise
from fairseq_ext.compat.text import copy_text
from tests.commands import write
from tests.compat.conftest import table


def cipher(stem, lines, seed):
    """Two languages that share no letter, and translate word for word. A line repeats two words."""
    rng = random.Random(seed)
    text = [" ".join(rng.choices(rng.sample("abcdefghijklmnop", 2), k=6)) for _ in range(lines)]
    return write(Path(f"{stem}.lo"), text), write(Path(f"{stem}.up"), map(str.upper, text))


def test_hits_match_a_direct_ranking():
    rng = np.random.default_rng(0)
    first = rng.normal(size=(60, 5))
    second = first + rng.normal(3, 1.5, size=first.shape)
    a, b = (side - side.mean(0) for side in (first, second))
    cosines = np.array([[u @ v / np.sqrt(u @ u * (v @ v)) for v in b] for u in a])
    found = [n in np.argsort(-row)[:10] for way in (cosines, cosines.T) for n, row in enumerate(way)]  # fmt: skip
    assert hits(torch.tensor(first), torch.tensor(second)) == pytest.approx(np.mean(found))
    assert hits(torch.ones(60, 5), torch.ones(60, 5)) == 0


def test_no_held_out_line_is_repeated_or_learned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [copy_text(path, Path(f"{path}.copy")) for path in cipher("train", 3000, 0)]
    train, held_out, _ = set_exercise(texts, [], 100)
    assert len(set(held_out)) == len(held_out) > 500 and set(held_out).isdisjoint(train)
    assert all(lower.upper() == upper for lower, upper in train + held_out)


def test_the_model_learns_to_retrieve_translations(compat):
    def score(*args):
        summary = compat(*files, "--sizes", 37, "--contextual", *args)
        assert "hits at 10 are" in summary
        return float(table("out/retrieval.tsv")[0]["retrieval"])

    files = cipher("train", 2000, 0)
    assert score("--steps", 1) < 0.5
    assert score("--steps", 100) > 0.75
    unrelated = cipher("one", 300, 1)[0], cipher("other", 300, 2)[1]
    assert score("--steps", 100, "--held-out", *unrelated) < 0.1
    compat(*files, "--sizes", 37)
    assert not Path("out/retrieval.tsv").exists()
