"""What the interpreter can't show: that the kernels compile, and what the GPU path allocates."""

import os
import subprocess
import sys
import weakref

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fairseq_ext.lattice import backend, cross_entropy, lattice_loss
from tests.commands import ROOT

triton = pytest.importorskip("triton")
MIB = 2**20


def inputs(characters, dtype, device):
    """The paper's vocabulary and width."""
    batch = characters // 125
    hidden = torch.randn(batch, 125, 512, dtype=dtype, device=device, requires_grad=True)
    weight = (torch.randn(32000, 512, dtype=dtype, device=device) / 22).requires_grad_()
    arcs = torch.randint(32000, (batch, 125, 16), device=device)
    return hidden, weight, arcs, torch.full((batch,), 125, device=device)


def both_losses(hidden, weight, arcs, lengths):
    """Each loss, and its gradients."""
    results = []
    for loss in (
        lattice_loss(hidden, weight, arcs, lengths, label_smoothing=0.1),
        cross_entropy(hidden.flatten(0, 1), weight, arcs[..., 0].flatten(), label_smoothing=0.1)[0],
    ):
        results += [loss.detach(), *torch.autograd.grad(loss.sum(), (hidden, weight))]
    return results


@pytest.mark.parametrize("capability", [80, 90])
def test_kernels_compile_once_for_all_batch_shapes(capability):
    environment = {k: v for k, v in os.environ.items() if k != "TRITON_INTERPRET"}
    command = [sys.executable, "-m", "tests.lattice.compile_kernels", str(capability)]
    subprocess.run(command, check=True, env=environment, cwd=ROOT)


class Allocations(TorchDispatchMode):
    """The most bytes that tensors made inside the block held at once."""

    def __init__(self, existing):
        super().__init__()
        self.sizes = {id(tensor.untyped_storage()): 0 for tensor in existing}
        self.peak = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for storage in (x.untyped_storage() for x in tree_leaves(result) if torch.is_tensor(x)):
            if id(storage) not in self.sizes:
                self.sizes[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.sizes.pop, id(storage))
        self.peak = max(self.peak, sum(self.sizes.values()))
        return result


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("characters", [8000, 32000])
def test_the_gpu_path_allocates_at_most_300_mib_and_reads_no_value(characters, dtype, monkeypatch):
    """Meta tensors have sizes but no values, so a host sync would raise."""
    from fairseq_ext.lattice import gpu

    monkeypatch.setattr(backend, "import_module", lambda _: gpu)
    monkeypatch.setattr(triton.KernelInterface, "__getitem__", lambda *_: lambda *a, **k: None)
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)
    hidden, weight, *_ = problem = inputs(characters, dtype, "meta")
    with Allocations(problem) as allocations:
        lattice_loss(*problem, label_smoothing=0.1).sum().backward()
    assert 100 * MIB < allocations.peak - hidden.nbytes - weight.nbytes <= 300 * MIB


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("characters", [8000, 32000])
def test_a_gpu_needs_at_most_300_mib_and_no_sync(characters, dtype):
    hidden, weight, *_ = problem = inputs(characters, dtype, "cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated() + hidden.nbytes + weight.nbytes
    torch.cuda.set_sync_debug_mode("error")
    try:
        lattice_loss(*problem, label_smoothing=0.1).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.cuda.max_memory_allocated() - before <= 300 * MIB


@pytest.mark.gpu
def test_a_graph_replays_both_losses_on_new_values():
    problem, other = (inputs(1000, torch.float32, "cuda") for _ in range(2))
    other[3][2:] = 7
    other[2][:3, 5:, 0] = -1
    with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
        wanted = both_losses(*other)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            found = both_losses(*problem)
    for static, new in zip(problem, other, strict=True):
        static.detach().copy_(new)
    graph.replay()
    assert all(map(torch.equal, found, wanted))


@pytest.mark.gpu
def test_a_batch_of_a_new_shape_compiles_nothing(monkeypatch):
    _, weight, *_ = problem = inputs(1000, torch.bfloat16, "cuda")
    both_losses(*problem)
    monkeypatch.setattr(triton.knobs.runtime, "jit_cache_hook", lambda **k: pytest.fail(k["repr"]))
    for batch, steps, longest in [(1, 1, 1), (16, 16, 16), (3, 77, 9), (301, 113, 5)]:
        hidden = weight.new_ones(batch, steps, 512).requires_grad_()
        arcs = torch.randint(32000, (batch, steps, longest), device="cuda")
        both_losses(hidden, weight, arcs, torch.full((batch,), steps, device="cuda"))
