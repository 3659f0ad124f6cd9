"""DPE without a source, and --bpe dpe."""

import pytest

from tests.commands import (
    DPE_LM,
    DPE_TASK,
    LM_TASK,
    ext,
    generate,
    read,
    refused,
    run,
    train,
    train_arguments,
)


def test_it_learns_and_validate_gives_bits_per_character(corpus, prepared, lm_checkpoint):
    result = run("fairseq-validate", prepared, *LM_TASK, "--path", lm_checkpoint,
                 "--max-tokens", 999, "--log-format", "json")  # fmt: skip
    bpc = float(result.records("valid")[0]["valid_bpc"])
    assert bpc < 1.3  # a model of single characters would need over 3.5
    flags = ["--lang", "xs", "--score-reference", "--unnormalized", "--gen-subset", "valid"]
    bits = -sum(generate(prepared, lm_checkpoint, *LM_TASK, *flags).scores())
    assert bpc == pytest.approx(bits / sum(len(s) + 2 for s in read(corpus / "valid.xs")), abs=1e-3)


@pytest.mark.parametrize("maker", ["prepare", "fairseq-preprocess"])
def test_it_trains_on_a_monolingual_folder_and_segments_it(maker, corpus, stock_folder, tmp_path):
    folder = tmp_path / "data"
    if maker == "prepare":
        ext("prepare", "-s", "xt", "--only-source", "--vocab-size", 80, "--destdir", folder,
            "--trainpref", corpus / "valid", "--validpref", corpus / "test")  # fmt: skip
    else:
        run(maker, "--only-source", "--dataset-impl", "cached", "--destdir", folder,
            "--trainpref", stock_folder / "valid.xt", "--validpref", stock_folder / "test.xt")  # fmt: skip
    checkpoint = train(
        folder, tmp_path, *DPE_LM, "--decoder-embed-dim", 16, "--max-update", 2
    ).checkpoint
    ext("segment", folder, "--path", checkpoint, "--destdir", tmp_path / "new")
    flags = [*LM_TASK, "--score-reference", "--gen-subset", "valid"]
    before, after = (generate(data, checkpoint, *flags) for data in (folder, tmp_path / "new"))
    assert [text.replace("<<unk>>", "<unk>") for text in after.texts("T")] == before.texts("H")
    assert after.scores() == pytest.approx(before.scores(), abs=1e-4)


def test_a_parallel_folder_needs_a_language(prepared, tmp_path):
    message = refused("fairseq-train", *train_arguments(prepared, tmp_path, *DPE_LM))
    assert "holds xs and xt; pick one with --lang" in message


def test_bpe_dpe_splits_raw_source_lines_as_segment_does(
    corpus, prepared, lm_checkpoint, dpe_checkpoint, tmp_path
):
    ext("segment", prepared, "--path", lm_checkpoint, "--destdir", tmp_path)
    wanted = generate(tmp_path, dpe_checkpoint, *DPE_TASK, "--post-process", "sentencepiece")
    assert wanted.scores() != generate(prepared, dpe_checkpoint, *DPE_TASK).scores()
    found = run("fairseq-interactive", prepared, *DPE_TASK, "--path", dpe_checkpoint, "--bpe", "dpe",
                "--dpe-model", lm_checkpoint, "--input", corpus / "test.xs")  # fmt: skip
    assert (
        found.texts("S")
        == ext(
            "segment", prepared, "--path", lm_checkpoint, "--input", corpus / "test.xs"
        ).out.split("\n")[:-1]
    )
    assert found.texts() == wanted.texts()


def test_bpe_dpe_with_another_vocabulary_is_refused(
    stock_folder, stock_folder_checkpoint, lm_checkpoint
):
    flags = ["--path", stock_folder_checkpoint, "--bpe", "dpe", "--dpe-model", lm_checkpoint]
    assert "--dpe-model was trained with another" in refused(
        "fairseq-interactive", stock_folder, *DPE_TASK, *flags
    )
