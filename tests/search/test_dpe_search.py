"""Both searches against every sequence of pieces, scored one whole sentence at a time."""

import itertools
import math
from collections import Counter

import pytest
import torch

from fairseq_ext.dpe.generator import DpeGenerator, DpeScorer
from fairseq_ext.lattice.build import build_lattices
from fairseq_ext.lattice.spelling import padded
from fairseq_ext.search.options import SearchOptions
from tests.models import random_model

VOCABULARIES = {
    "▁": ["▁", "a", "▁a", "aa", "▁ab", "madeupword0000"],  # "b" is no piece of its own
    "@@": ["a@@", "a", "aa", "b", "ab@@"],
}
SOURCES = torch.tensor([[4, 5, 6, 2], [1, 1, 7, 2], [1, 6, 6, 2]])
searches = pytest.mark.parametrize("exact", [False, True], ids=["pieces", "exact"])


@pytest.fixture(params=[("▁", 1), ("@@", 1), ("▁", 2)], ids=["▁", "@@", "ensemble"])
def system(request):
    marker, count = request.param
    built = [random_model(VOCABULARIES[marker], seed=seed) for seed in range(count)]
    return built[0][0].spelling, [model for _, model in built]


def translate(system, exact, sources=SOURCES[:1], **options):
    generator = DpeGenerator(system[0], SearchOptions(**options), exact=exact)
    return generator.generate(system[1], {"net_input": {"src_tokens": sources}})


def text_of(spelling, pieces):
    return tuple(spelling.spell(padded([pieces]))[0])


@torch.no_grad()
def probability(system, text):
    """The sum over the text's segmentations, by plain recursion on full softmaxes."""
    spelling, models = system
    lattices = build_lattices(spelling, padded([text]))
    inputs = [m.decoder.loss_inputs(lattices, m.encode(SOURCES[:1])) for m in models]
    probs = sum((h[0] @ w.T).double().softmax(1) for h, w, _, _ in inputs) / len(models)
    spelt = {text_of(spelling, [piece]): piece for piece in spelling.trie.order}

    def rest(t):
        fitting = [(s, piece) for s, piece in spelt.items() if text[t : t + len(s)] == s]
        return (
            sum(probs[t, piece] * rest(t + len(s)) for s, piece in fitting)
            if fitting
            else t == len(text)
        )

    return float(rest(0))


def every_text(system, most):
    spelling = system[0]
    pieces = [piece for piece in spelling.trie.order if piece != 2]
    sequences = (s for n in range(1, most + 1) for s in itertools.product(pieces, repeat=n))
    texts = {text_of(spelling, [*sequence, 2]) for sequence in sequences}
    return {text: math.log(probability(system, text)) for text in texts}


@searches
def test_a_wide_beam_finds_every_text_once_with_its_marginal(system, exact):
    wanted = every_text(system, 2)
    (found,) = translate(system, exact, beam=100, nbest=100, max_len_b=2, unnormalized=True)
    scores = [(text_of(system[0], h["tokens"]), float(h["score"])) for h in found]
    assert [text for text, _ in scores] == sorted(wanted, key=wanted.get, reverse=True)
    assert dict(scores) == pytest.approx(wanted, abs=1e-4)
    for hypothesis in found:
        torch.testing.assert_close(
            hypothesis["positional_scores"].sum(), hypothesis["score"].float()
        )


@searches
def test_scores_equal_the_reference_scorers(system, exact):
    options = {"max_len_b": 30, "min_len": 12, "lenpen": 0.7}
    scorer = DpeScorer(system[0], SearchOptions(**options))
    for source, found in zip(SOURCES, translate(system, exact, SOURCES, **options), strict=True):
        for hypothesis in found:
            sample = {
                "net_input": {"src_tokens": source[None]},
                "target": hypothesis["tokens"][None],
            }
            ((scored,),) = scorer.generate(system[1], sample)
            assert float(hypothesis["score"]) == pytest.approx(float(scored["score"]), abs=1e-4)


@searches
def test_output_does_not_depend_on_the_batch(system, exact):
    options = {"max_len_a": 2, "max_len_b": 1, "nbest": 3}
    together = translate(system, exact, SOURCES, **options)
    for source, found in zip(SOURCES, together, strict=True):
        (alone,) = translate(system, exact, source[source != 1][None], **options)
        assert [h["tokens"].tolist() for h in found] == [h["tokens"].tolist() for h in alone]


@searches
def test_samples_follow_the_marginals(exact):
    task, model = random_model(VOCABULARIES["▁"][:-1])
    with torch.no_grad():  # no <s> or padding, which sampling would have to leave out
        model.decoder.layers[-1].final_layer_norm.weight[0] = 0
        model.decoder.layers[-1].final_layer_norm.bias[0] = 1
        model.decoder.output_projection.weight[:3, 0] = torch.tensor([-30, -30, 1.5])
    system, count = (task.spelling, [model]), 4000
    torch.manual_seed(0)
    (found,) = translate(system, exact, sampling=True, beam=count, min_len=0, max_len_b=12)
    drawn = Counter(text_of(task.spelling, h["tokens"]) for h in found)
    assert drawn.total() == count
    for text, log_prob in every_text(system, 2).items():
        expected = count * math.exp(log_prob)
        assert abs(drawn[text] - expected) < 4 * math.sqrt(expected) + 1


@searches
@pytest.mark.parametrize("narrow", [{"sampling_topk": 1}, {"sampling_topp": 1e-3}])
def test_narrow_sampling_always_gives_the_same_text(system, exact, narrow):
    (found,) = translate(system, exact, sampling=True, beam=8, max_len_b=6, **narrow)
    assert len(found) == 8
    assert len({tuple(h["tokens"].tolist()) for h in found}) == 1


@searches
def test_an_empty_source_gives_an_empty_line_and_unkpen_keeps_unk_out(system, exact):
    sources = torch.tensor([[1, 2], [4, 2]])
    empty, other = translate(system, exact, sources, max_len_b=8, unkpen=math.inf)
    assert [h["tokens"].tolist() for h in empty] == [[2]]
    assert all(len(h["tokens"]) > 1 and min(h["tokens"][:-1]) > 3 for h in other)
    assert all(h["score"].isfinite() for h in other)


@searches
def test_temperature_divides_the_logits(system, exact):
    (cooled,) = translate(system, exact, max_len_b=5, temperature=0.5)
    for model in system[1]:
        model.decoder.output_projection.weight.data *= 2
    (doubled,) = translate(system, exact, max_len_b=5)
    torch.testing.assert_close([h["score"] for h in cooled], [h["score"] for h in doubled])
