"""Times the lattice loss, with its projection and both gradients, beside its floor and its peers.

    python scripts/benchmark_loss.py [--device cuda] [--dtype bfloat16] [--shapes BxTxVxD ...]

Weights and lattices are random, the lattices with about the density of German news. "Extra MiB" is
the peak beyond the inputs and their gradients. The cross-entropies have no lattice.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.profiler import ProfilerActivity, profile

from fairseq_ext.lattice import lattice_loss, reference_lattice_loss
from fairseq_ext.lattice.backend import backend_for

# sentences, characters, pieces, width; the first is the batch of the DPE paper
SHAPES = ["62x127x32000x512", "62x127x8000x128"]
LONGEST = 16


def random_arcs(batch: int, steps: int, size: int) -> Tensor:
    """About 2.6 arcs a character, fewer as they get longer."""
    arcs = torch.randint(size, (batch, steps, LONGEST))
    return arcs.where(torch.rand(arcs.shape) < 0.615 ** torch.arange(LONGEST), -1)


def dense_floor(hidden: Tensor, weight: Tensor) -> Callable[[], None]:
    """The three products of a plain output layer, into memory that is already there."""
    hidden, weight = hidden.detach().flatten(0, 1), weight.detach()
    logits = hidden.new_empty(len(hidden), len(weight))

    def run() -> None:
        torch.mm(hidden, weight.T, out=logits)
        torch.mm(logits, weight)
        torch.mm(logits.T, hidden)

    return run


def gathered_scores(hidden: Tensor, weight: Tensor, arcs: Tensor) -> Tensor:
    logits = (hidden @ weight.T).float()
    scores = logits.gather(2, arcs.clamp(min=0)) - logits.logsumexp(2, keepdim=True)
    return scores.masked_fill(arcs < 0, -torch.inf)


def peers(hidden: Tensor, weight: Tensor, arcs: Tensor, lengths: Tensor) -> Iterator[tuple]:
    """Each contender's name, and a function that returns a loss."""
    states, targets = hidden.view(-1, hidden.shape[2]), arcs[:, :, 0].flatten()

    def plain(states: Tensor, weight: Tensor) -> Tensor:
        return cross_entropy((states @ weight.T).float(), targets)

    yield "lattice_loss", lambda: lattice_loss(hidden, weight, arcs, lengths).sum()
    yield "eager reference", lambda: reference_lattice_loss(hidden, weight, arcs, lengths).sum()
    yield "cross-entropy: eager", lambda: plain(states, weight)
    if not hidden.is_cuda:
        return
    backend, compiled_scores = backend_for(hidden), torch.compile(gathered_scores, dynamic=False)

    def compiled_baseline() -> Tensor:  # compiled arc scores, then Triton's forward-backward
        scores = compiled_scores(hidden, weight, arcs)
        posteriors = backend.flow(backend.choices(scores.detach(), lengths, best=False)[1])
        return -(scores.where(arcs >= 0, 0) * posteriors).sum()

    compiled_plain = torch.compile(plain, dynamic=False)
    yield "compiled baseline", compiled_baseline
    yield "cross-entropy: compiled", lambda: compiled_plain(states, weight)
    if find_spec("liger_kernel"):
        from liger_kernel.transformers import LigerFusedLinearCrossEntropyLoss

        liger = LigerFusedLinearCrossEntropyLoss()
        yield "cross-entropy: Liger", lambda: liger(weight, states, targets)
    if find_spec("cut_cross_entropy") and hidden.element_size() == 2:
        from cut_cross_entropy import linear_cross_entropy

        yield "Cut Cross-Entropy", lambda: linear_cross_entropy(states, weight, targets)


def milliseconds(run: Callable[[], object], device: str) -> float:
    """The median of several runs, after one to warm up."""
    times = []
    for _ in range(31 if device == "cuda" else 4):
        start = time.perf_counter()
        run()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def peak_bytes(run: Callable[[], object], device: str) -> int:
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        run()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return int(torch.tensor(changes).cumsum(0).max())


def compare(shape: str, device: str, dtype: torch.dtype) -> None:
    batch, steps, size, width = map(int, shape.split("x"))
    hidden = torch.randn(batch, steps, width).to(device, dtype).requires_grad_()
    weight = (torch.randn(size, width) / width**0.5).to(device, dtype).requires_grad_()
    arcs, lengths = (
        random_arcs(batch, steps, size).to(device),
        torch.full((batch,), steps).to(device),
    )
    floor = milliseconds(dense_floor(hidden, weight), device)
    print(f"\n{batch} sentences of {steps} characters, {size:,} pieces, width {width}")
    print(f"{'':<26}{'ms':>10}{'x floor':>10}{'extra MiB':>11}")
    print(f"{'dense floor':<26}{floor:>10.2f}{1:>10.2f}")
    for name, loss in peers(hidden, weight, arcs, lengths):

        def run(loss: Callable[[], Tensor] = loss) -> None:
            torch.autograd.grad(loss(), (hidden, weight))

        spent = milliseconds(run, device)
        extra = (peak_bytes(run, device) - hidden.nbytes - weight.nbytes) / 2**20
        print(f"{name:<26}{spent:>10.2f}{spent / floor:>10.2f}{extra:>11.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--dtype", choices=["float32", "float16", "bfloat16"])
    parser.add_argument("--shapes", nargs="+", default=SHAPES, metavar="BxTxVxD")
    args = parser.parse_args()
    on_gpu = args.device == "cuda"
    dtype = getattr(torch, args.dtype or ("bfloat16" if on_gpu else "float32"))
    hardware = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads"
    print(f"{hardware}, {dtype}, torch {torch.__version__}")
    torch.manual_seed(0)
    for shape in args.shapes:
        compare(shape, args.device, dtype)


if __name__ == "__main__":
    main()
