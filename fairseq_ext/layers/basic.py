"""Linear and dropout modules that are faster than the stock ones on a CPU."""

from typing import Any

import torch
from fairseq.modules import FairseqDropout
from torch import Tensor, nn

from fairseq_ext.products import product, suits_onednn


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """For inputs ``[N, D]``; see `fairseq_ext.products`."""
    if suits_onednn(x, weight):
        return _Product.apply(x, weight, bias)
    return nn.functional.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        of_bias = upstream.sum(0) if ctx.needs_input_grad[2] else None
        return product(upstream, weight.T), upstream.T @ x, of_bias


class Dropout(FairseqDropout):
    """On a CPU, drawing the mask is most of the cost, so each random number serves four units."""

    def forward(self, x: Tensor, inplace: bool = False) -> Tensor:
        dropped = round(self.p * 2**16)
        if not (self.training and x.is_cpu and 0 < dropped < 2**16):
            return super().forward(x, inplace)
        bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        keep = torch.ge(draws, dropped - 2**15, out=torch.empty_like(x))
        return x * keep.mul_(2**16 / (2**16 - dropped))
