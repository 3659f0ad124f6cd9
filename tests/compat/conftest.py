import csv

import pytest

from fairseq_ext.cli import main
from tests.commands import read, write


def table(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.fixture(scope="session")
def extras():
    pytest.importorskip("gensim")
    pytest.importorskip("matplotlib")


@pytest.fixture(scope="session")
def pair(corpus, tmp_path_factory):
    """200 parallel lines."""
    folder = tmp_path_factory.mktemp("pair")
    return [write(folder / name, read(corpus / name)[:200]) for name in ("train.xs", "train.xt")]


@pytest.fixture
def compat(extras, capsys, tmp_path, monkeypatch):
    """The command's output, into ``out``. It runs in this process, to import the extras once."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        capsys.readouterr()
        main(["compat", "--output", "out", "--seeds", "1", *map(str, args)])
        return capsys.readouterr().out

    return run
