import os

import pytest
import torch
from filelock import FileLock

from tests.commands import DPE, DPE_LM, SHARED, ext, read, run, train, write

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session")
def shared():
    """Real corpora, which are not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip(f"needs the real corpora in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def once(tmp_path_factory, request):
    """``once(name, fill)`` is a folder that ``fill`` has filled, once for all pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if hasattr(request.config, "workerinput") else base

    def folder(name, fill):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                fill(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return folder


@pytest.fixture(scope="session")
def corpus(once):
    return once("corpus", lambda to: ext("synthetic", "--destdir", to, "--held-out", 40))


@pytest.fixture(scope="session")
def prepared(once, corpus):
    splits = [f"--{split}pref={corpus / split}" for split in ("train", "valid", "test")]
    options = ["-s", "xs", "-t", "xt", *splits, "--vocab-size", 200]
    return once("prepared", lambda to: ext("prepare", *options, "--destdir", to))


@pytest.fixture(scope="session")
def trained(once):
    """``trained(name, folder, *flags)`` is a checkpoint that tests share."""

    def checkpoint(name, folder, *flags):
        return once(name, lambda to: train(folder, to, *flags)) / "checkpoint_last.pt"

    return checkpoint


@pytest.fixture(scope="session")
def dpe_checkpoint(trained, prepared):
    """A DPE model that has learned the synthetic pair."""
    return trained("dpe", prepared, *DPE, "--share-all-embeddings", "--max-update", 900)


@pytest.fixture(scope="session")
def stock_folder(once, corpus):
    """Made by subword-nmt and fairseq-preprocess, with a dictionary a side and some ``<unk>``."""

    def fill(to):
        from subword_nmt.apply_bpe import BPE
        from subword_nmt.learn_bpe import learn_bpe

        to.mkdir()
        with open(to / "codes", "w", encoding="utf-8") as codes:
            learn_bpe(read(corpus / "train.xs") + read(corpus / "train.xt"), codes, 170)
        with open(to / "codes", encoding="utf-8") as codes:
            bpe = BPE(codes)
        splits = ("train", "valid", "test")
        for name in (f"{split}.{side}" for split in splits for side in ("xs", "xt")):
            write(to / name, map(bpe.process_line, read(corpus / name)))
        run("fairseq-preprocess", "-s", "xs", "-t", "xt", "--destdir", to, "--thresholdtgt", 30,
            *(f"--{split}pref={to / split}" for split in splits))  # fmt: skip

    return once("stock", fill)


@pytest.fixture(scope="session")
def stock_folder_checkpoint(trained, stock_folder):
    """A DPE model on the stock folder."""
    shared = "--share-decoder-input-output-embed"
    return trained("stock-dpe", stock_folder, *DPE, shared, "--max-update", 900)


@pytest.fixture(scope="session")
def lm_checkpoint(trained, prepared):
    """A DPE language model of the source side."""
    return trained("lm", prepared, *DPE_LM, "--lang", "xs", "--max-update", 300)


@pytest.fixture(scope="session")
def treebanks(once):
    """The same sentences as `corpus`, with CoNLL-U files beside them."""
    return once(
        "treebanks", lambda to: ext("synthetic", "--destdir", to, "--held-out", 40, "--conllu")
    )


@pytest.fixture(scope="session")
def annotated(once, treebanks):
    splits = [f"--{split}pref={treebanks / split}" for split in ("train", "valid", "test")]
    options = ["-s", "xs", "-t", "xt", *splits, "--vocab-size", 200, "--lemma-min-count", 20]
    return once("annotated", lambda to: ext("prepare", *options, "--destdir", to))
