"""A loss and its gradients, beside those of another implementation."""

import torch


def evaluate(function, problem, dtype=torch.float64, device="cpu", **options):
    """The losses, and both gradients of a weighted sum of them, in float64."""
    hidden, weight = (x.to(device, dtype, copy=True).requires_grad_() for x in problem[:2])
    losses = function(hidden, weight, *(x.to(device) for x in problem[2:]), **options)
    losses.backward(torch.linspace(1, -0.7, len(losses)).to(losses))
    return [x.detach().double().cpu() for x in (losses, hidden.grad, weight.grad)]


def errors(found, wanted):
    return [float((a - b).norm() / (b.norm() + 1e-9)) for a, b in zip(found, wanted, strict=True)]


def assert_within(found, wanted, limit):
    assert all(error < limit for error in errors(found, wanted)), errors(found, wanted)


def assert_no_worse_than_eager(fused, eager, problem, dtype, device):
    problem = problem[0].to(dtype), problem[1].to(dtype), *problem[2:]
    wanted = evaluate(eager, problem, device=device, label_smoothing=0.1)
    ours, theirs = (
        errors(evaluate(function, problem, dtype, device, label_smoothing=0.1), wanted)
        for function in (fused, eager)
    )
    assert all(a <= b for a, b in zip(ours, theirs, strict=True)), (ours, theirs)
