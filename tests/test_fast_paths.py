"""The plugin's faster optimizer, criterion, precision and CUDA graphs, against fairseq's own."""

import pytest
import torch
from fairseq import checkpoint_utils
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion

from tests.commands import DPE, PLAIN, STOCK, USER_DIR, bleu, generate, train
from tests.models import random_model
from tests.systems.test_expansion import MODEL as EXPANSION
from tests.systems.test_word_subword import FACTORED, WORDS

SPARSE = [
    *FACTORED,
    "--arch",
    "sparse_factored_transformer",
    "--criterion",
    "label_smoothed_cross_entropy",
]
SYSTEMS = {
    "dpe": DPE,
    "expansion": EXPANSION,
    "sparse": SPARSE,
    "words": [*WORDS, *FACTORED, "--word-combiner", "gru"],
}


def parameters(result):
    state = checkpoint_utils.load_checkpoint_to_cpu(str(result.checkpoint))["model"]
    return {name: value for name, value in state.items() if name.endswith((".weight", ".bias"))}


def test_a_stock_model_trains_as_without_the_plugin_and_resumes_either_way(prepared, tmp_path):
    # The epsilon is large, so that its place matters, and so that rounding noise is not amplified.
    flags = [
        *STOCK,
        "--adam-eps",
        1e-3,
        "--weight-decay",
        0.1,
        "--clip-norm",
        1,
        "--warmup-updates",
        2,
    ]
    stock = train(prepared, tmp_path / "stock", *flags, "--max-update", 9)
    for updates, plugin in ((3, USER_DIR), (6, []), (9, USER_DIR)):
        mixed = train(prepared, tmp_path / "mixed", *flags, *plugin, "--max-update", updates)
    torch.testing.assert_close(parameters(mixed), parameters(stock), atol=2e-5, rtol=0)
    for name in ("valid_loss", "valid_nll_loss"):
        assert mixed.records("valid")[-1][name] == stock.records("valid")[-1][name]


@pytest.mark.parametrize("arch", ["transformer", "word_subword_transformer"])
def test_the_fused_criterion_is_the_stock_one_without_the_logits(arch):
    task, model = random_model(["▁a", "▁b", "c"], task="translation", arch=arch)
    target = torch.tensor([[4, 6, 2], [5, 2, 1]])
    inputs = {
        "src_tokens": target.flip(1),
        "src_lengths": None,
        "prev_output_tokens": target.clamp(min=2),
    }
    sample, results = {"net_input": inputs, "target": target, "ntokens": 5}, []
    for kind in (
        LabelSmoothedCrossEntropyCriterion,
        CRITERION_REGISTRY["label_smoothed_cross_entropy"],
    ):
        loss, _, log = kind(task, False, 0.2)(model, sample)
        results.append((log, torch.autograd.grad(loss, model.decoder.output_projection.weight)))
        model.get_normalized_probs = None  # which the fused one must not need
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("system", SYSTEMS)
def test_bfloat16_follows_float32(system, annotated, tmp_path):
    losses = []
    for name, precision in (("full", []), ("half", ["--bfloat16"])):
        result = train(
            annotated,
            tmp_path / name,
            *SYSTEMS[system],
            *precision,
            "--max-update",
            20,
            "--warmup-updates",
            20,
        )
        losses.append(float(result.records("valid")[-1]["valid_loss"]))
    assert losses[1] == pytest.approx(losses[0], rel=0.02)


@pytest.mark.gpu
@pytest.mark.parametrize("system", SYSTEMS)
def test_cuda_graphs_change_nothing(system, annotated, tmp_path):
    flags = [
        *SYSTEMS[system],
        "--train-subset",
        "test",
        "--max-tokens",
        200,
        "--max-epoch",
        5,
        "--update-freq",
        2,
    ]
    flags += ["--adam-eps", 1e-3, "--dropout", 0.1, "--distributed-world-size", 1]
    launched, recorded = (
        train(annotated, tmp_path / str(len(more)), *flags, *more)
        for more in ([], ["--cuda-graphs"])
    )
    torch.testing.assert_close(parameters(recorded), parameters(launched), atol=1e-5, rtol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["--bfloat16", "--fp16"])
@pytest.mark.parametrize("system", ["expansion", "words"])
def test_it_learns_on_a_gpu(system, precision, annotated, treebanks, tmp_path):
    flags = [*SYSTEMS[system], precision, "--share-all-embeddings", "--distributed-world-size", 1]
    checkpoint = train(annotated, tmp_path, *flags, "--max-update", 700).checkpoint
    task = EXPANSION[:4] if system == "expansion" else FACTORED
    texts = generate(
        annotated, checkpoint, *task, *PLAIN, *["--fp16"] * (precision == "--fp16")
    ).texts()
    assert bleu(texts, treebanks / "test.xt") > 60
