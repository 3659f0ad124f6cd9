import numpy as np

from fairseq_ext.compat import Grid, Language, Options, Rates, Study
from fairseq_ext.compat.advice import conclusions


def language(name, *absolute):
    rates = [Rates(100 * n, 1, r, r / n, 1, 1, 1, 1, 1) for n, r in enumerate(absolute, 1)]
    return Language(name, 1, rates[0], rates, None)


A, B, C = (language(name, 0.5, 0.3) for name in "abc")


def grid(mean, noise=0.01, measure="gap", columns=B):
    return Grid(measure, A, columns, np.array(mean) + noise * np.array([-1, 0, 1])[:, None, None])


def verdict(noise):
    study = Study({}, Options(), [A, B], [grid([[3, 1], [1.2, 2]], noise)])
    return "\n".join(conclusions(study))


def test_stars_mark_the_nearest_rate_but_none_out_of_reach():
    rows, columns = language("a", 0.9, 0.5, 0.33, 0.1), language("b", 0.6, 0.45, 0.3)
    stars = Grid("gap", rows, columns, np.zeros((1, 4, 3))).equal_rates
    assert np.argwhere(stars("absolute")).tolist() == [[1, 1], [2, 2]]
    assert np.argwhere(stars("relative")).tolist() == [[1, 1], [2, 2]]
    stars = Grid("gap", language("a", 0.3), columns, np.zeros((1, 1, 3))).equal_rates
    assert (stars("absolute").argmax(), stars("relative").argmax()) == (2, 1)


def test_differences_are_judged_against_the_noise_between_seeds():
    assert "Every other pair of sizes differs" in verdict(0.01)
    assert "these do as well: 200/100." in verdict(0.1)
    assert "no reason to prefer these sizes" in verdict(1)
    assert "the best pairs are 100/200, 200/100." in verdict(1)


def test_the_first_language_gets_one_size_for_all_its_partners():
    grids = [grid([[1, 3], [3, 2]]), grid([[9, 9], [4, 5]], columns=C)]
    assert Study({}, Options(), [A, B, C], grids).recommended == {"a": 200, "b": 200, "c": 100}


def test_retrieval_decides_if_measured_and_higher_is_better():
    grids = [grid([[1, 2], [2, 2]]), grid([[0.2, 0.1], [0.9, 0.3]], measure="retrieval")]
    assert Study({}, Options(contextual_steps=1), [A, B], grids).recommended == {"a": 200, "b": 100}
