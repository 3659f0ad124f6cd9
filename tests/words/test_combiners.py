import numpy as np
import pytest
import torch
from fairseq.data.data_utils import collate_tokens

from fairseq_ext.words.combiners import COMBINERS
from fairseq_ext.words.grouping import Marks, group
from tests.models import random_model

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
SIZES = [[1, 3, 1, 2], [300], [1], [2, 2, 7, 1, 1, 4]]  # the pieces of each sentence's words


def naive(name, combiner, pieces):
    """One word, by the definition."""
    if name == "gru":
        gru = torch.nn.GRU(pieces.shape[1], pieces.shape[1])
        sides = {"ih": combiner.of_piece, "hh": combiner.of_state}
        weights = {
            f"{n}_{side}_l0": p for side, own in sides.items() for n, p in own.named_parameters()
        }
        return torch.func.functional_call(gru, weights, pieces)[0][-1]
    if name == "attention":
        return ((pieces @ combiner.score.weight.T).softmax(0) * pieces).sum(0)
    if name == "caoss":
        word = pieces[0]
        for piece in pieces[1:]:
            word = combiner.modifier.weight @ word + combiner.head.weight @ piece
        return word
    return getattr(pieces, name)(0)


@pytest.mark.parametrize("name", COMBINERS)
@pytest.mark.parametrize("left_pad", [False, True])
@pytest.mark.parametrize("sizes", [SIZES, [[1, 1], [1]]])
def test_a_combiner_matches_its_definition_with_its_gradients(name, left_pad, sizes):
    torch.manual_seed(0)
    combiner = COMBINERS[name](6).double()
    for parameter in combiner.parameters():
        parameter.data.normal_(0, 0.25)
    rows = [torch.tensor([p for n in own for p in [4] + [5] * (n - 1)]) for own in sizes]
    tokens = collate_tokens(rows, 1, left_pad=left_pad).numpy()
    words = group(Marks([*SPECIAL, "▁a", "b"]).starts(tokens), tokens != 1, "cpu")
    x = torch.randn(*tokens.shape, 6, dtype=torch.float64, requires_grad=True)

    found = combiner(x.flatten(0, 1)[words.pieces], words)[words.slots.argsort()]
    each = x[torch.from_numpy(tokens != 1)].split([n for own in sizes for n in own])
    wanted = torch.stack([naive(name, combiner, pieces) for pieces in each])
    torch.testing.assert_close(found, wanted)
    assert words.visible.sum(1).tolist() == list(map(len, sizes))
    upstream, leaves = torch.randn_like(wanted), [x, *combiner.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(found, leaves, upstream),  # which fails if a parameter is unused
        torch.autograd.grad(wanted, leaves, upstream, allow_unused=True, materialize_grads=True),
    )


@pytest.mark.parametrize(
    ("line", "starts"),
    [
        ("<pad> ▁a b <unk> ▁ b </s>", [1, 4, 6]),
        ("b ▁a ▁a </s> <pad>", [0, 1, 2, 3]),
        ("<pad> a@@ a@@ b b <unk> a@@ </s>", [1, 4, 5, 6, 7]),
    ],
)
def test_words_are_found_from_either_mark(line, starts):
    symbols = list(dict.fromkeys(SPECIAL + line.split()))
    tokens = np.array([[symbols.index(piece) for piece in line.split()]])
    assert np.flatnonzero(Marks(symbols).starts(tokens)).tolist() == starts


def word_model(**options):
    return random_model(
        ["▁a", "▁b", "c"], task="translation", arch="word_subword_transformer", **options
    )[1]


def test_annotated_words_go_before_the_marks():
    tokens, first = torch.tensor([[1, 4, 6, 6, 4, 5, 5, 6, 2]]), [[-1, 1, 1, -1, 4, 4, -1, -1, -1]]
    words = word_model().encoder.find_words(tokens, torch.tensor(first))
    assert sorted(words.pieces[: len(words.sizes)].tolist()) == [1, 3, 4, 6, 8]


@pytest.mark.parametrize(("encoder", "decoder"), [(0, 0), (1, 1), (3, 2)])
def test_the_options_say_which_layers_see_subwords(encoder, decoder):
    model = word_model(
        encoder_layers=3,
        decoder_layers=3,
        subword_encoder_layers=encoder,
        subword_decoder_layers=decoder,
    )
    seen = []
    for attention in [layer.self_attn for layer in model.encoder.layers] + [
        layer.encoder_attn for layer in model.decoder.layers
    ]:
        attention.k_proj.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    source, target = torch.tensor([[4, 6, 6, 5, 2]]), torch.tensor([[2, 4]])
    model(src_tokens=source, prev_output_tokens=target)
    assert seen == [5] * encoder + [3] * (3 - encoder) + [3] * (3 - decoder) + [5] * decoder
    weights = model.alignment_weights(target, source)
    assert weights.shape == (1, 2, 5)
    torch.testing.assert_close(weights.sum(2), torch.ones(1, 2))


def test_a_fold_that_grows_stays_finite():
    model = word_model(word_combiner="caoss")
    model.encoder.combiner.modifier.weight.data *= 4
    source = torch.tensor([[4] + [6] * 500 + [2]])
    assert model(src_tokens=source, prev_output_tokens=torch.tensor([[2]]))[0].isfinite().all()
