import sys
from importlib import import_module

import pytest
import torch


@pytest.fixture(params=["cpu", "interpreter", pytest.param("cuda", marks=pytest.mark.gpu)])
def path(request, monkeypatch):
    """Each implementation, with tiles so small that the tests' shapes need several."""
    if request.param == "cpu":
        projection = import_module("fairseq_ext.lattice.cpu.projection")
        monkeypatch.setattr(projection, "ROWS", 5)
        monkeypatch.setattr(projection, "COLUMNS", 16)
        return "cpu"
    pytest.importorskip("triton")
    kernels = import_module("fairseq_ext.lattice.gpu")
    monkeypatch.setattr(sys.modules["fairseq_ext.lattice.gpu.gradients"], "BUFFER_BYTES", 1)
    monkeypatch.setattr(sys.modules["fairseq_ext.lattice.gpu.projection"], "SPLITS", 2)
    if request.param == "interpreter":
        if torch.cuda.is_available():
            pytest.skip("the kernels run on the GPU instead")
        monkeypatch.setattr("fairseq_ext.lattice.backend.import_module", lambda _: kernels)
    return request.param


@pytest.fixture
def device(path):
    return "cuda" if path == "cuda" else "cpu"


@pytest.fixture(autouse=True)
def poisoned_memory():
    """torch.empty gives NaN, so that reading what was never written shows."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)
