import math
from collections import Counter

import pytest
import torch

from fairseq_ext.lattice import arc_scores, paths
from tests.lattice.brute_force import all_paths, random_problem


def scored_lattice(seed, device, shape=(3, 8, 4, 20, 5)):
    hidden, weight, arcs, lengths = (x.to(device) for x in random_problem(seed, *shape))
    return arc_scores(hidden.float() / 2, weight.float(), arcs, lengths), lengths


def ranked(scores, length):
    """Every path of one sentence with its score, the best first."""
    scores = scores.double().cpu()
    found = all_paths(scores.isfinite().tolist(), int(length))
    totals = {tuple(path): float(sum(scores[arc] for arc in path)) for path in found}
    return sorted(totals.items(), key=lambda item: -item[1])


def listed(mask):
    return tuple(map(tuple, mask.nonzero().tolist()))


@pytest.mark.parametrize("seed", range(4))
def test_best_paths_and_posteriors_match_brute_force(seed, device):
    scores, lengths = scored_lattice(seed, device)
    best, several = paths.best_path(scores, lengths), list(paths.best_paths(scores, lengths, 12))
    posteriors = paths.posteriors(scores, lengths).cpu()
    for b, length in enumerate(lengths):
        every = ranked(scores[b], length)
        assert listed(best[b]) == every[0][0]
        assert [listed(path[b]) for path in several] == ([p for p, _ in every] + [()] * 12)[:12]
        wanted, total = torch.zeros_like(posteriors[b]), sum(math.exp(s) for _, s in every)
        for path, score in every:
            wanted[tuple(zip(*path, strict=True))] += math.exp(score) / total
        torch.testing.assert_close(posteriors[b], wanted)


def test_a_tie_goes_to_the_longest_piece(device):
    scores, lengths = torch.zeros(1, 3, 2, device=device), torch.tensor([3], device=device)
    assert listed(paths.best_path(scores, lengths)[0]) == ((0, 1), (2, 0))
    assert listed(next(paths.best_paths(scores, lengths, 2))[0]) == ((0, 1), (2, 0))


def test_sample_frequencies_match_the_posterior(path, device):
    count = 150 if path == "interpreter" else 20_000
    scores, lengths = scored_lattice(5, device, (1, 6, 3, 3, 5))
    every = ranked(scores[0], lengths[0])
    draws = torch.rand(count, 6, generator=torch.Generator().manual_seed(0)).to(device)
    choices = paths.marginal(scores, lengths)[1].expand(count, -1, -1)
    drawn = Counter(map(listed, paths.sample_path(choices, draws).cpu()))
    assert len(every) > 3 and set(drawn) <= set(dict(every))
    total = sum(math.exp(score) for _, score in every)
    for one, score in every:
        expected = count * math.exp(score) / total
        assert abs(drawn[one] - expected) < 4 * math.sqrt(expected) + 1
