import math
import subprocess
import sys

import pytest
import torch

from fairseq_ext.lattice import arc_scores, lattice_loss, reference_lattice_loss
from fairseq_ext.lattice.cpu.projection import rows_that_matter
from tests.lattice.brute_force import enumerated_loss, random_problem
from tests.lattice.compare import assert_no_worse_than_eager, assert_within, evaluate

# batch, characters, longest piece, vocabulary, width
ODD_SHAPES = [
    (1, 1, 1, 1, 1),
    (3, 7, 3, 5, 3),
    (2, 9, 5, 67, 33),
    (9, 8, 11, 301, 70),
    (2, 6, 1, 9, 130),
]


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("shape", ODD_SHAPES)
def test_loss_and_gradients_match_enumeration(shape, smoothing, device):
    problem = random_problem(sum(shape), *shape)
    wanted = evaluate(enumerated_loss, problem, label_smoothing=smoothing)
    found = evaluate(lattice_loss, problem, torch.float32, device, label_smoothing=smoothing)
    for a, b in zip(found, wanted, strict=True):
        assert (a - b).norm() <= 1e-4 * b.norm() + 1e-6


@pytest.mark.parametrize("function", [lattice_loss, reference_lattice_loss])
@pytest.mark.parametrize("shape", ODD_SHAPES)
def test_float64_is_exact(function, shape):
    problem = random_problem(1, *shape)
    wanted = evaluate(enumerated_loss, problem, label_smoothing=0.2)
    torch.testing.assert_close(evaluate(function, problem, label_smoothing=0.2), wanted)


@pytest.mark.parametrize("scale", [1.0, 5.0])
def test_half_precision_is_no_worse_than_eager(half, scale, device):
    problem = random_problem(2, 5, 31, 6, 333, 72, scale=scale)
    assert_no_worse_than_eager(lattice_loss, reference_lattice_loss, problem, half, device)


def test_long_sentences_keep_their_precision(device):
    problem = random_problem(3, 1, 700, 4, 40, 8, scale=3.0)
    wanted = evaluate(reference_lattice_loss, problem)
    assert_within(evaluate(lattice_loss, problem, torch.float32, device), wanted, 1e-4)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_rows_left_out_of_the_backward_pass_stay_within_the_bound(smoothing, device):
    *inputs, lengths = random_problem(4, 4, 40, 8, 200, 32, scale=5.0)
    problem = *inputs, lengths.fill_(40)
    wanted = evaluate(reference_lattice_loss, problem, label_smoothing=smoothing)
    found = evaluate(lattice_loss, problem, torch.float32, device, label_smoothing=smoothing)
    left_out = (found[1] == 0).all(2) & (wanted[1] != 0).any(2)
    assert left_out.float().mean() > 0.2
    assert_within(found, wanted, 1e-4)


def rows_kept(sizes, path, device):
    if path == "cpu":
        return rows_that_matter(sizes, 5e-5).sort().values
    from fairseq_ext.lattice.gpu.rows import select

    _, order, count = select(sizes[:, None].to(device), sizes.to(device), 5e-5)
    assert order.sort().values.tolist() == list(range(len(sizes)))
    return order[:count].cpu()


def test_small_gradients_are_kept_when_all_are_small(path, device):
    assert rows_kept(torch.tensor([1e-9, 0.0, 3e-9, 1e-20]), path, device).tolist() == [0, 2]


def test_the_rows_left_out_use_much_of_the_tolerance_and_no_more(path, device):
    sizes = torch.rand(5001, generator=torch.Generator().manual_seed(0)).mul(-25).exp()
    left_out = sizes.index_fill(0, rows_kept(sizes, path, device).long(), 0)
    assert 0.4 < left_out.sum() / (5e-5 * sizes.norm()) < 1


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_a_lattice_with_no_path_is_infinite_and_spares_the_others(smoothing, device):
    hidden, weight, arcs, lengths = problem = random_problem(5, 4, 6, 2, 9, 4)
    wanted = evaluate(enumerated_loss, problem, label_smoothing=smoothing)
    arcs[0, 2:4], arcs[1], lengths[2] = -1, -1, 7  # a gap, no arcs at all, and too few rows
    losses, of_hidden, of_weight = evaluate(
        lattice_loss, problem, torch.float32, device, label_smoothing=smoothing
    )
    assert losses[:3].tolist() == [math.inf] * 3
    assert not of_hidden[:3].any() and of_weight.isfinite().all()
    assert_within([losses[3], of_hidden[3]], [wanted[0][3], wanted[1][3]], 1e-4)
    reference = reference_lattice_loss(hidden[:2], weight, arcs[:2], lengths[:2])
    assert reference.tolist() == [math.inf] * 2


def test_padding_is_never_read(device):
    hidden, _, _, lengths = problem = random_problem(6, 4, 9, 3, 20, 5)
    wanted = evaluate(enumerated_loss, problem, label_smoothing=0.1)
    hidden[torch.arange(9) >= lengths[:, None]] = math.nan
    found = evaluate(lattice_loss, problem, torch.float32, device, label_smoothing=0.1)
    assert_within(found, wanted, 1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("state, upstream", [(math.nan, 1.0), (math.inf, 1.0), (1.0, math.inf)])
def test_overflow_reaches_the_gradients_for_loss_scaling_to_see(state, upstream, device):
    hidden, weight, arcs, lengths = (x.to(device) for x in random_problem(7, 2, 6, 3, 9, 4))
    hidden[0, 2, 1] = state
    weight = weight.float().requires_grad_()
    (upstream * lattice_loss(hidden.float(), weight, arcs, lengths)).sum().backward()
    assert not weight.grad.isfinite().all()


def test_strided_inputs_work_and_none_is_changed(device):
    problem = random_problem(8, 3, 5, 3, 11, 6)
    strided = [x.transpose(0, -1).contiguous().transpose(0, -1) for x in problem]
    found = evaluate(lattice_loss, strided, torch.float32, device)
    assert_within(found, evaluate(enumerated_loss, problem), 1e-4)
    assert all(map(torch.equal, strided, problem))


def test_autocast_picks_the_type_and_the_loss_is_float32(device):
    hidden, weight, arcs, lengths = (x.to(device) for x in random_problem(9, 2, 5, 3, 11, 6))
    with torch.autocast(device, torch.float16):
        found = lattice_loss(hidden.half(), weight.float(), arcs, lengths)
    assert found.dtype == torch.float32
    assert torch.equal(found, lattice_loss(hidden.half(), weight.float().half(), arcs, lengths))


def test_arc_scores_are_log_probabilities(device):
    hidden, weight, arcs, lengths = (x.to(device) for x in random_problem(10, 1, 5, 1, 11, 6))
    wanted = (hidden @ weight.T).log_softmax(2).gather(2, arcs).float()
    torch.testing.assert_close(arc_scores(hidden.float(), weight.float(), arcs, lengths), wanted)


def test_shapes_that_do_not_fit_are_named():
    hidden, weight, arcs, lengths = random_problem(11, 2, 5, 3, 11, 6)
    with pytest.raises(ValueError, match=r"found \(2, 5, 6\), \(11, 6\), \(2, 4, 3\), \(2,\)"):
        lattice_loss(hidden, weight, arcs[:, :4], lengths)


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_realistic_batch_matches_the_reference(where):
    problem = random_problem(12, 40, 70, 12, 3001, 136, density=0.2, scale=2.0)
    wanted = evaluate(reference_lattice_loss, problem, label_smoothing=0.1)
    found = evaluate(lattice_loss, problem, torch.float32, where, label_smoothing=0.1)
    assert_within(found, wanted, 1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("size, width", [(1000, 128), (32000, 512), (64001, 1024)])
def test_a_full_batch_on_a_gpu_keeps_its_bound(size, width, dtype):
    problem = random_problem(13, 60, 40, 12, size, width, density=0.2, scale=3.0)
    if dtype != torch.float32:
        assert_no_worse_than_eager(lattice_loss, reference_lattice_loss, problem, dtype, "cuda")
        return
    wanted = evaluate(reference_lattice_loss, problem, device="cuda", label_smoothing=0.1)
    assert_within(evaluate(lattice_loss, problem, dtype, "cuda", label_smoothing=0.1), wanted, 1e-4)


def test_the_loss_needs_no_fairseq():
    check = "import sys, fairseq_ext.lattice; assert 'fairseq' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
