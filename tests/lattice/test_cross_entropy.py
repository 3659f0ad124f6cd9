import math

import pytest
import torch

from fairseq_ext.lattice import cross_entropy
from tests.lattice.compare import assert_no_worse_than_eager, assert_within, evaluate

ODD_SHAPES = [(1, 2, 1), (21, 5, 3), (18, 67, 33), (150, 301, 70)]  # rows, vocabulary, width


def random_rows(rows, size, width, *, confidence=0.0):
    """Float64 inputs. Every fifth row is ignored, and ``confidence`` favours the others' targets."""
    rng = torch.Generator().manual_seed(rows)
    weight = torch.randn(size, width, generator=rng, dtype=torch.float64) / width**0.5
    targets = torch.randint(size, (rows,), generator=rng)
    hidden = torch.randn(rows, width, generator=rng) + confidence * weight[targets]
    targets[4::5] = -1
    return hidden, weight, targets


def fused(*problem, **options):
    return cross_entropy(*problem, **options)[0]


def eager(hidden, weight, targets, **options):
    logits = (hidden @ weight.T).to(torch.promote_types(hidden.dtype, torch.float32))
    options |= {"ignore_index": -1, "reduction": "none"}
    return torch.nn.functional.cross_entropy(logits, targets, **options)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("shape", ODD_SHAPES)
def test_loss_and_gradients_match_torch(shape, smoothing, device):
    problem = random_rows(*shape)
    found = evaluate(fused, problem, torch.float32, device, label_smoothing=smoothing)
    assert_within(found, evaluate(eager, problem, label_smoothing=smoothing), 1e-5)


def test_float64_is_exact():
    problem = random_rows(2100, 1100, 9)
    found, wanted = (evaluate(f, problem, label_smoothing=0.2) for f in (fused, eager))
    assert_within(found, wanted, 1e-13)


@pytest.mark.parametrize("confidence", [0.0, 12.0])
def test_half_precision_is_no_worse_than_eager(half, confidence, device):
    problem = random_rows(150, 333, 72, confidence=confidence)
    assert_no_worse_than_eager(fused, eager, problem, half, device)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_realistic_batch_keeps_its_bound(where, dtype):
    problem = random_rows(2700, 3001, 128, confidence=8.0)
    if dtype == torch.float32:
        assert_within(evaluate(fused, problem, dtype, where), evaluate(eager, problem), 1e-5)
    else:
        assert_no_worse_than_eager(fused, eager, problem, dtype, where)


def test_the_second_result_is_unsmoothed_and_has_no_gradient(device):
    hidden, weight, targets = (x.to(device) for x in random_rows(11, 7, 3))
    _, nll = cross_entropy(
        hidden.float().requires_grad_(), weight.float(), targets, label_smoothing=0.3
    )
    torch.testing.assert_close(nll, eager(hidden, weight, targets).float())
    assert not nll.requires_grad


def test_ignored_rows_are_never_read(device):
    hidden, _, targets = problem = random_rows(11, 7, 3)
    wanted = evaluate(eager, problem, label_smoothing=0.1)
    hidden[targets < 0] = math.nan
    found = evaluate(fused, problem, torch.float32, device, label_smoothing=0.1)
    assert_within(found, wanted, 1e-5)


@pytest.mark.parametrize("rows", [0, 3])
def test_no_targets_give_zeros(rows, device):
    hidden, weight, targets = random_rows(rows, 7, 3)
    problem = hidden, weight, targets.fill_(-1)
    found = evaluate(fused, problem, torch.float32, device, label_smoothing=0.1)
    assert len(found[0]) == rows and not any(x.any() for x in found)


def test_a_second_backward_pass_gives_the_same():
    hidden, weight, targets = random_rows(40, 50, 6)
    loss = fused(hidden, weight.requires_grad_(), targets).sum()
    first, second = (torch.autograd.grad(loss, weight, retain_graph=True) for _ in range(2))
    torch.testing.assert_close(first, second)


def test_autocast_picks_the_type_and_the_loss_is_float32(half, device):
    hidden, weight, targets = (x.to(device) for x in random_rows(11, 7, 6))
    hidden, weight = hidden.float(), weight.float().requires_grad_()
    with torch.autocast(device, half):
        found = fused(hidden, weight, targets)
        (gradient,) = torch.autograd.grad(found.sum(), weight)
    wanted = fused(hidden.to(half), weight.to(half), targets)
    assert found.dtype == torch.float32 and torch.equal(found, wanted)
    assert torch.equal(gradient, *torch.autograd.grad(wanted.sum(), weight))


def test_bad_arguments_are_named():
    hidden, weight, targets = random_rows(11, 7, 3)
    with pytest.raises(ValueError, match=r"found \(11, 3\), \(7, 3\), \(10,\)"):
        cross_entropy(hidden, weight, targets[1:])
    with pytest.raises(ValueError, match=r"in \[0, 1\), found 1.5"):
        cross_entropy(hidden, weight, targets, label_smoothing=1.5)
