"""Replays a training step as a CUDA graph, since a small model's time goes into launching kernels.

fairseq makes the same batches in every epoch, and batches of one length are often alike. A shape's
first step runs as usual, its second is recorded, and the rest are replayed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

from fairseq_ext.lattice.backend import runs_triton

Losses = tuple[Tensor, Tensor]  # the one to differentiate, and the one to log
_MOST_GRAPHS, _MOST_SHAPES = 1024, 1 << 16


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    used: list[Tensor]  # the parameters
    positions: Tensor | None  # the table that it reads, which fairseq may replace with a longer one


class Graphs:
    """All recordings share their working memory, their losses and their gradients."""

    def __init__(self) -> None:
        self._recordings: dict[tuple, _Recording | None] = {}
        self._count = 0

    def run(self, losses: Callable[[Any], Losses], model: Any, inputs: Any) -> Losses:
        """``losses(inputs)``, which must not sync with the host, as scalars."""
        if not _can_record(model):
            return losses(inputs)
        leaves, structure = tree_flatten(inputs)
        key = tuple(leaf.shape if torch.is_tensor(leaf) else leaf for leaf in leaves)
        if key not in self._recordings:
            if len(self._recordings) < _MOST_SHAPES:
                self._recordings[key] = None
            return losses(inputs)
        if (recording := self._recordings[key]) is None:
            free, total = torch.cuda.mem_get_info()
            if self._count == _MOST_GRAPHS or 2 * free < total:  # a large step gains nothing
                return losses(inputs)
            own = [leaf.clone() if torch.is_tensor(leaf) else leaf for leaf in leaves]
            graph, used = self._record(lambda: losses(tree_unflatten(own, structure)), model)
            table = getattr(getattr(model.encoder, "embed_positions", None), "weights", None)
            recording = self._recordings[key] = _Recording(graph, _tensors(own), used, table)
        torch._foreach_copy_(recording.inputs, _tensors(leaves))
        recording.graph.replay()
        loss, nll = self._losses.clone()
        return _WithGradients.apply(loss, self._gradients, *recording.used), nll

    def _record(
        self, losses: Callable[[], Losses], model: nn.Module
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
        params = [p for p in model.parameters() if p.requires_grad]

        def step() -> list[Tensor]:
            loss, nll = losses()
            found = torch.autograd.grad(loss, params, allow_unused=True)
            flat = [gradient.flatten() for gradient in found if gradient is not None]
            torch.cat(flat, out=self._gradients[: sum(map(len, flat))])
            torch.stack([loss.detach(), nll], out=self._losses)
            return [p for p, gradient in zip(params, found, strict=True) if gradient is not None]

        if not self._count:
            self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
            self._gradients = params[0].new_zeros(sum(p.numel() for p in params))
            self._losses = params[0].new_zeros(2)
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            if not self._count:
                with torch.random.fork_rng([params[0].device]):
                    step()  # libraries set up their work space for a new stream
            # Not torch.cuda.graph, which empties the allocator's cache each time.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                used = step()
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(self._stream)
        self._count += 1
        return graph, used


class _WithGradients(torch.autograd.Function):
    """A loss whose gradients are already known, end to end in one tensor."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: Tensor, *params: Tensor) -> Tensor:
        ctx.params, ctx.gradients = params, gradients.clone()
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        scaled = ctx.gradients * upstream
        return None, None, *torch._utils._unflatten_dense_tensors(scaled, ctx.params)


def _tensors(leaves: list) -> list[Tensor]:
    return [leaf for leaf in leaves if torch.is_tensor(leaf)]


def _can_record(model: Any) -> bool:
    """Not with loss scaling, with decisions on the host, or with another rank to signal to."""
    if not (model.training and torch.is_grad_enabled() and getattr(model, "uses_graphs", False)):
        return False
    weight = model.decoder.output_projection.weight
    plain = weight.dtype == torch.float32 and not torch.is_autocast_enabled()
    return plain and runs_triton(weight.device) and not torch.distributed.is_initialized()
