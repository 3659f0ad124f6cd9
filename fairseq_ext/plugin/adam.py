"""``--optimizer adam`` in a few kernels, where fairseq's takes about ten for each parameter.

The arithmetic, the saved state and the names are the stock ones, so checkpoints resume with either.
"""

import math
from collections import defaultdict
from typing import Any

import torch
from fairseq.optim import OPTIMIZER_REGISTRY, adam
from torch import Tensor


class Adam(adam.Adam):
    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        params = [p for group in self.param_groups for p in group["params"] if p.grad is not None]
        if closure or not all(map(_is_plain, params)):
            return super().step(closure)
        for group in self.param_groups:
            alike = defaultdict(list)
            for p in (p for p in group["params"] if p.grad is not None):
                if not (state := self.state[p]):
                    state.update(
                        step=0, exp_avg=torch.zeros_like(p), exp_avg_sq=torch.zeros_like(p)
                    )
                state["step"] += 1
                alike[state["step"], p.device].append(
                    (p, p.grad, state["exp_avg"], state["exp_avg_sq"])
                )
            beta1, beta2 = group["betas"]
            for (step, device), tensors in alike.items():
                values, grads, means, squares = zip(*tensors, strict=True)
                torch._fused_adamw_(
                    values,
                    grads,
                    means,
                    squares,
                    [],
                    [torch.full((), float(step), device=device)] * len(tensors),
                    lr=group["lr"],
                    beta1=beta1,
                    beta2=beta2,
                    weight_decay=group["weight_decay"],
                    eps=group["eps"] / math.sqrt(1 - beta2**step),  # fairseq adds it uncorrected
                    amsgrad=False,
                    maximize=False,
                )


def _is_plain(p: Any) -> bool:
    dense = not p.grad.is_sparse and p.is_contiguous() and p.grad.is_contiguous()
    return dense and p.dtype == torch.float32 and (p.is_cpu or p.is_cuda)


class FairseqAdam(adam.FairseqAdam):
    def __init__(self, cfg: adam.FairseqAdamConfig, params: list[Tensor]) -> None:
        super().__init__(cfg, params)
        if type(self.optimizer) is adam.Adam and not getattr(cfg, "use_old_adam", False):
            self._optimizer = Adam(params, **self.optimizer_config)

    def multiply_grads(self, factor: Any) -> None:
        if torch.is_tensor(factor) or not (grads := self._grads()):
            return super().multiply_grads(factor)
        torch._foreach_mul_(grads, factor)

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: Any = None) -> Tensor:
        if aggregate_norm_fn or not (grads := self._grads()):
            return super().clip_grad_norm(max_norm, aggregate_norm_fn)
        norm = torch.nn.utils.get_total_norm(grads)
        if max_norm > 0:
            torch.nn.utils.clip_grads_with_norm_(list(self.params), max_norm, norm)
        return norm

    def _grads(self) -> list[Tensor]:
        """None, unless all are in float32 and shared by the ranks."""
        params = [p for p in self.params if p.grad is not None]
        plain = all(p.dtype == torch.float32 and not hasattr(p, "expert") for p in params)
        return [p.grad for p in params] if plain else []


OPTIMIZER_REGISTRY["adam"] = FairseqAdam
