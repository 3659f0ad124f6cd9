"""Times the fused losses, with the projection and both gradients, beside their floors and peers.

    python scripts/benchmark_loss.py [--device cuda] [--dtype bfloat16 ...] [--json FILE]
        [--shapes BxTxVxD ...] [--trained CHECKPOINT FOLDER BxT] [--cross-entropy NxVxD ...]

"Extra MiB" is the peak beyond the inputs and their gradients. "Error" is the larger relative error
of the two gradients, against float64. The run fails if ours is over both 1e-4 and eager PyTorch's.
"""

import argparse
import json
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from fairseq_ext.lattice import cross_entropy, lattice_loss, reference_lattice_loss
from fairseq_ext.lattice.paths import posteriors
from fairseq_ext.products import product, suits_onednn

SHAPES = ["62x127x32000x512", "62x127x8000x128"]  # the first is the batch of the DPE paper
ROWS = ["2000x8000x128", "2000x32000x512"]
LONGEST = 16
SMOOTHING = 0.1  # of the cross-entropies

Loss = Callable[..., Tensor]  # of hidden, weight and a problem's labels
Run = Callable[[], Any]


class Problem(NamedTuple):
    name: str
    hidden: Tensor
    weight: Tensor
    labels: tuple[Tensor, ...]  # arcs and lengths, or targets


def random_lattices(shape: str) -> Problem:
    """About 2.6 arcs a character, as in German news, and fewer as they get longer."""
    batch, steps, size, width = map(int, shape.split("x"))
    arcs = torch.randint(size, (batch, steps, LONGEST))
    arcs = arcs.where(torch.rand(arcs.shape) < 0.615 ** torch.arange(LONGEST), -1)
    hidden, weight = torch.randn(batch, steps, width), torch.randn(size, width) / width**0.5
    return Problem(f"random {shape}", hidden, weight, (arcs, torch.full((batch,), steps)))


def random_rows(shape: str) -> Problem:
    rows, size, width = map(int, shape.split("x"))
    hidden, weight = torch.randn(rows, width), torch.randn(size, width) / width**0.5
    return Problem(f"cross-entropy {shape}", hidden, weight, (torch.randint(size, (rows,)),))


@torch.no_grad()
def trained_lattices(checkpoint: str, folder: str, shape: str) -> Problem:
    """A DPE model on the B shortest validation sentences of T characters or more, cut to T."""
    from fairseq_ext.dpe.checkpoint import load_dpe

    batch, steps = map(int, shape.split("x"))
    model, task = load_dpe(checkpoint, cpu=True)
    task.cfg.data, task.cfg.dataset_impl, task.cfg.required_seq_len_multiple = folder, None, 1
    task.load_dataset("valid")
    data = task.dataset("valid")
    samples = [data[index] for index in range(len(data))]
    lengths = [int(data.collater([x])["net_input"]["lattices"]["lengths"]) for x in samples]
    chosen = sorted((length, index) for index, length in enumerate(lengths) if length >= steps)
    if len(chosen) < batch:
        sys.exit(f"{folder} has {len(chosen)} validation sentences that long, not {batch}.")
    inputs = data.collater([samples[index] for _, index in chosen[:batch]])["net_input"]
    memory = model.encode(inputs["src_tokens"])
    hidden, weight, arcs, _ = model.decoder.loss_inputs(inputs["lattices"], memory)
    labels = arcs[:, :steps].long(), torch.full((batch,), steps)
    name = f"trained {shape}x{len(weight)}x{weight.shape[1]}"
    return Problem(name, hidden[:, :steps].contiguous(), weight.detach(), labels)


def floors(hidden: Tensor, weight: Tensor) -> Iterator[tuple[str, Run]]:
    """The three products of a plain output layer."""
    hidden, weight = hidden.detach().flatten(0, -2), weight.detach()
    logits = hidden.new_empty(len(hidden), len(weight))  # memory that is already there

    def dense() -> None:
        torch.mm(hidden, weight.T, out=logits)
        torch.mm(logits, weight)
        torch.mm(logits.T, hidden)

    def onednn() -> None:  # it has no `out`, so in tiles that stay in the cache
        for states in hidden.split(2048):
            for slab in weight.split(1024):
                tile = product(states, slab)
                product(tile, slab.T)
                product(states.T, tile.T)

    yield "dense floor", dense
    if suits_onednn(hidden, weight):
        yield "oneDNN floor", onednn


def gathered_scores(hidden: Tensor, weight: Tensor, arcs: Tensor) -> Tensor:
    logits = (hidden @ weight.T).float()
    scores = logits.gather(2, arcs.clamp(min=0)) - logits.logsumexp(2, keepdim=True)
    return scores.masked_fill(arcs < 0, -torch.inf)


def lattice_peers(compiling: bool) -> Iterator[tuple[str, Loss]]:
    """Ours, then eager PyTorch, then the rest."""
    yield "lattice_loss", lattice_loss
    yield "eager reference", reference_lattice_loss
    if compiling:
        compiled = torch.compile(gathered_scores, dynamic=False)

        def baseline(hidden: Tensor, weight: Tensor, arcs: Tensor, lengths: Tensor) -> Tensor:
            scores = compiled(hidden, weight, arcs)  # then our own forward-backward
            return -(scores.where(arcs >= 0, 0) * posteriors(scores.detach(), lengths))

        yield "compiled baseline", baseline


def cross_entropy_peers(compiling: bool, hidden: Tensor) -> Iterator[tuple[str, Loss]]:
    def eager(hidden: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
        logits = (hidden @ weight.T).to(torch.promote_types(hidden.dtype, torch.float32))
        return torch.nn.functional.cross_entropy(
            logits, targets, reduction="sum", label_smoothing=SMOOTHING
        )

    yield "cross_entropy", lambda *problem: cross_entropy(*problem, label_smoothing=SMOOTHING)[0]
    yield "eager", eager
    if compiling:
        yield "compiled", torch.compile(eager, dynamic=False)
    if hidden.is_cuda and find_spec("liger_kernel"):
        from liger_kernel.transformers import LigerFusedLinearCrossEntropyLoss

        liger = LigerFusedLinearCrossEntropyLoss(label_smoothing=SMOOTHING, reduction="sum")
        yield "Liger", lambda hidden, weight, targets: liger(weight, hidden, targets)
    if hidden.is_cuda and hidden.element_size() == 2 and find_spec("cut_cross_entropy"):
        from cut_cross_entropy import linear_cross_entropy

        yield "Cut, no smoothing", partial(linear_cross_entropy, reduction="sum")


def gradients(loss: Loss, hidden: Tensor, weight: Tensor, *labels: Tensor) -> Sequence[Tensor]:
    return torch.autograd.grad(loss(hidden, weight, *labels).sum(), (hidden, weight))


def exact_gradients(loss: Loss, hidden: Tensor, weight: Tensor, *labels: Tensor) -> list[Tensor]:
    """In float64, a part of the batch at a time."""
    hidden, weight = (x.detach().double().requires_grad_() for x in (hidden, weight))
    parts = 1 + hidden[..., 0].numel() * len(weight) // 2 ** (29 if hidden.is_cuda else 25)
    for states, *rest in zip(*(x.chunk(parts) for x in (hidden, *labels)), strict=True):
        loss(states, weight, *rest).sum().backward()
    return [hidden.grad, weight.grad]


def milliseconds(run: Run, on_gpu: bool) -> float:
    """The median, after a run to warm up. On a GPU, calls queue up as they do in training."""

    def seconds(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            run()
        if on_gpu:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    seconds(1)
    once = seconds(1)
    calls = 10 if on_gpu and once < 0.01 else 1
    return 1000 * statistics.median(seconds(calls) for _ in range(3 if once > 0.2 else 9))


def graphed(run: Run) -> Run:
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        run()
    return graph.replay


def peak_bytes(run: Run, on_gpu: bool) -> int:
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before
    tracemalloc.start()  # for numpy's memory, which the profiler does not see
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        run()
        _, traced = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return traced + int(torch.tensor(changes).cumsum(0).max())


def measure(problem: Problem, device: str, dtype: torch.dtype, compiling: bool) -> Iterator[dict]:
    """The floors' figures, then ours, eager PyTorch's, and the other peers'."""
    hidden, weight = (x.to(device, dtype, copy=True).requires_grad_() for x in problem[1:3])
    inputs, on_gpu = (hidden, weight, *(x.to(device) for x in problem.labels)), hidden.is_cuda
    torch.compiler.reset()
    peers = lattice_peers(compiling) if len(inputs) == 4 else cross_entropy_peers(compiling, hidden)
    peers = list(peers)
    wanted = exact_gradients(peers[1][1], *inputs)
    for name, run in floors(hidden, weight):
        yield {"name": name, "ms": milliseconds(run, on_gpu)}
    for name, loss in peers:
        run = partial(gradients, loss, *inputs)
        found = run()
        errors = [(a - b).norm() / b.norm() for a, b in zip(found, wanted, strict=True)]
        figures = {
            "name": name,
            "ms": milliseconds(run, on_gpu),
            "extra MiB": (peak_bytes(run, on_gpu) - hidden.nbytes - weight.nbytes) / 2**20,
            "error": float(torch.stack(errors).max()),
            "% of rows": 100 * float(found[0].any(-1).float().mean()),
        }
        if on_gpu and name in (peers[0][0], "compiled", "compiled baseline"):
            figures["in a graph"] = milliseconds(graphed(run), on_gpu)
        yield figures


def compare(problem: Problem, device: str, dtype: str, compiling: bool) -> list[dict]:
    """Prints a table, and returns its rows."""
    columns = {"ms": ".2f", "x floor": ".2f", "extra MiB": ".0f", "error": ".1e"}
    columns |= {"% of rows": ".0f"} | ({"in a graph": ".2f"} if device != "cpu" else {})
    print(f"\n{problem.name}, {dtype}\n{'':<20}", *(f"{column:>10}" for column in columns))
    table: list[dict] = []
    for row in measure(problem, device, getattr(torch, dtype), compiling):
        table.append(row)
        row |= {"x floor": row["ms"] / table[0]["ms"], "problem": problem.name, "dtype": dtype}
        cells = (format(row[key], spec) if key in row else "" for key, spec in columns.items())
        print(f"{row['name']:<20}", *(f"{cell:>10}" for cell in cells), flush=True)
    ours, eager, *_ = (row["error"] for row in table if "error" in row)
    if not ours <= max(1e-4, eager):
        sys.exit(f"The error is {ours:.1e}, over both 1e-4 and eager PyTorch's {eager:.1e}.")
    return table


def main(argv: Sequence[str] | None = None) -> list[dict]:
    """Returns the rows of all the tables. With no problem named, takes the usual random ones."""
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    add("--dtype", nargs="+", choices=["float32", "float16", "bfloat16"])
    add("--shapes", nargs="+", default=[], metavar="BxTxVxD", help="lattices, random weights")
    add("--trained", nargs=3, metavar=("CHECKPOINT", "FOLDER", "BxT"), help="a DPE model's batch")
    add("--cross-entropy", nargs="+", default=[], metavar="NxVxD", help="no lattices")
    add("--no-compile", action="store_true", help="leave out the peers that use torch.compile")
    add("--json", type=Path, metavar="FILE", help="also write the rows there")
    args = parser.parse_args(argv)
    if not (args.shapes or args.trained or args.cross_entropy):
        args.shapes, args.cross_entropy = SHAPES, ROWS
    on_gpu = args.device == "cuda"
    hardware = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads"
    print(f"{hardware}, torch {torch.__version__}")
    torch.manual_seed(0)
    problems = [trained_lattices(*args.trained)] if args.trained else []
    problems += [*map(random_lattices, args.shapes), *map(random_rows, args.cross_entropy)]
    rows = []
    for problem in problems:
        for dtype in args.dtype or ["bfloat16" if on_gpu else "float32"]:
            rows += compare(problem, args.device, dtype, not args.no_compile)
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))
    return rows


if __name__ == "__main__":
    main()
