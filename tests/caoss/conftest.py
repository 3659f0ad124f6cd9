import csv
import io
from types import SimpleNamespace

import numpy as np
import pytest

from fairseq_ext.caoss import neighbours, ridge
from fairseq_ext.cli import main
from tests.commands import write

WIDTH = 8


def write_vectors(path, vectors):
    lines = [" ".join([word, *map(repr, vector.tolist())]) for word, vector in vectors.items()]
    return write(path, lines)


def write_table(path, rows, header=("modifier", "head", "compound")):
    return write(path, map("\t".join, [header, *rows]))


def parse(text):
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


def cos(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def plant(folder, noise, count=150, offset=0):
    """Compounds that are ``M u + H v + offset`` and noise."""
    rng = np.random.default_rng(0)
    M, H = rng.standard_normal((2, WIDTH, WIDTH))
    words = {f"w{number}": rng.standard_normal(WIDTH, np.float32) for number in range(30)}
    rows = [(f"w{n // 30}", f"w{n % 30}", f"c{n}") for n in rng.permutation(900)[:count]]
    for u, v, o in rows:
        exact = M @ words[u] + H @ words[v] + offset
        words[o] = np.float32(exact + noise * rng.standard_normal(WIDTH))
    u, v, o = (np.array([words[row[part]] for row in rows], float) for part in range(3))
    return SimpleNamespace(
        M=M, H=H, words=words, rows=rows, x=np.hstack([u, v]), y=o,
        vectors=("--vectors", write_vectors(folder / "vectors.txt", words)),
        table=("--compounds", write_table(folder / "table.tsv", rows)),
        model=folder / "model",
    )  # fmt: skip


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    for module in (neighbours, ridge):
        monkeypatch.setattr(module, "BLOCK", 37)


@pytest.fixture
def caoss(capsys):
    """The command, in this process for speed."""

    def command(*args):
        main(["caoss", *map(str, args)])
        return capsys.readouterr()

    return command


@pytest.fixture
def refusal(caoss):
    def message(*args):
        with pytest.raises(SystemExit, match="fairseq-ext: error") as error:
            caoss(*args)
        return str(error.value)

    return message


@pytest.fixture
def fitted(caoss, tmp_path):
    """Noisy compounds, and their plain least-squares model."""
    data = plant(tmp_path, noise=2)
    caoss("fit", *data.vectors, *data.table, "--ridge", 0, "--output", data.model)
    data.weights = np.linalg.lstsq(data.x, data.y, rcond=None)[0]
    data.compose = lambda u, v: np.hstack([data.words[u], data.words[v]]) @ data.weights
    return data
