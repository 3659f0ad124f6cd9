import math

import pytest
import torch

from fairseq_ext.lattice.cpu import powers


@pytest.fixture(params=[10**6, 0], ids=["numba", "torch"], autouse=True)
def each_way(request, monkeypatch):
    monkeypatch.setattr(powers, "_MOST_THREADS", request.param)


@pytest.mark.parametrize("dtype, error", [(torch.float32, 1e-5), (torch.bfloat16, 2**-8)])
def test_powers_are_right_to_their_rounding(dtype, error):
    logits = torch.randn(4, 333, generator=torch.Generator().manual_seed(0))
    tile = (logits * torch.tensor([[0.0], [1], [5], [300]]) - 30).to(dtype)
    tile[1, :2] = torch.tensor([-1e30, -math.inf])
    highest = tile.amax(1, keepdim=True)
    wanted = (tile.double() - highest).exp()
    top, mass = powers.exponentiate(tile)
    assert torch.equal(top, highest.float())
    torch.testing.assert_close(tile.double(), wanted, rtol=error, atol=1e-37)
    torch.testing.assert_close(mass.double(), wanted.sum(1, keepdim=True), rtol=1e-6, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_overflow_stays_in_its_row(dtype):
    tile = torch.zeros(4, 100, dtype=dtype)
    tile[:3, 7] = torch.tensor([math.nan, -math.nan, math.inf])
    _, mass = powers.exponentiate(tile)
    assert mass[:, 0].isnan().tolist() == tile.isnan().any(1).tolist() == [True] * 3 + [False]
