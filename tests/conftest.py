import os

import pytest
import torch

from tests.commands import DPE, SHARED, ext, train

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
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    ext("synthetic", "--destdir", folder, "--pairs", 4000, "--held-out", 40)
    return folder


@pytest.fixture(scope="session")
def prepared(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    splits = [f"--{split}pref={corpus / split}" for split in ("train", "valid", "test")]
    ext("prepare", "-s", "xs", "-t", "xt", *splits, "--destdir", folder, "--vocab-size", 200)
    return folder


@pytest.fixture(scope="session")
def dpe_checkpoint(prepared, tmp_path_factory):
    """A DPE model that has learned the synthetic pair."""
    return train(prepared, tmp_path_factory.mktemp("dpe"), *DPE, "--max-update", 700).checkpoint
