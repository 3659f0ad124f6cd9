import sys
from importlib import import_module

import pytest
import torch


@pytest.fixture(params=["cpu", "interpreter", pytest.param("cuda", marks=pytest.mark.gpu)])
def path(request, monkeypatch):
    """Each implementation, with tiles so small that the tests' shapes need several."""
    if request.param == "cpu":
        monkeypatch.setattr("fairseq_ext.lattice.cpu.projection.ROWS", 17)  # padded to 18
        monkeypatch.setattr("fairseq_ext.lattice.cpu.projection.KEPT_BYTES", 30_000)
        monkeypatch.setattr("fairseq_ext.lattice.cpu.block.COLUMNS", 16)
        return "cpu"
    pytest.importorskip("triton")
    kernels = import_module("fairseq_ext.lattice.gpu")
    gradients = sys.modules["fairseq_ext.lattice.gpu.gradients"]
    monkeypatch.setattr(gradients, "WORKSPACE_BYTES", 1)
    monkeypatch.setattr(gradients, "PROGRAMS", 6)
    monkeypatch.setattr("fairseq_ext.lattice.gpu.projection.PROGRAMS", 2)
    if request.param == "interpreter":  # as on Hopper: aligned matrices move another way
        if torch.cuda.is_available():
            pytest.skip("the kernels run on the GPU instead")
        monkeypatch.setattr("fairseq_ext.lattice.backend.import_module", lambda _: kernels)
        monkeypatch.setattr("fairseq_ext.lattice.gpu.tiles.is_hopper", lambda _: True)
    return request.param


@pytest.fixture
def device(path):
    return "cuda" if path == "cuda" else "cpu"


@pytest.fixture(params=[torch.float16, torch.bfloat16], ids=str)
def half(request, path, monkeypatch):
    """Each half-precision type; bfloat16 with its own products, whatever the processor."""
    if path == "interpreter" and request.param == torch.bfloat16:
        pytest.skip("Triton's interpreter gets bfloat16 products wrong")
    monkeypatch.setattr("fairseq_ext.products.HAS_BFLOAT16", True)
    return request.param


@pytest.fixture(autouse=True)
def poisoned_memory():
    """torch.empty gives NaN, so that reading what was never written shows."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)
