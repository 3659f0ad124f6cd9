"""The manual's commands, as they stand there but on a tiny scale."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sentencepiece as spm

from tests.commands import ROOT, read, write

TINY = "--max-update 1 --update-freq 1 --no-epoch-checkpoints --{en,de}coder-{embed-dim=16,ffn-embed-dim=16,layers=1}"
SHRINK = f"""
fairseq-train() {{ command fairseq-train "$@" {TINY}; }}
fairseq-generate() {{ command fairseq-generate "$@" --max-len-b 3; }}
"""


def run_blocks(text, folder):
    if not (Path(sys.executable).parent / "fairseq-ext").exists():
        pytest.skip("needs the package's commands installed")
    script = SHRINK + "".join(re.findall(r"```bash\n(.*?)```", text, re.DOTALL))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path},
                          capture_output=True, encoding="utf-8")  # fmt: skip
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_papers_files_go_through_the_whole_pipeline(corpus, prepared, tmp_path):
    model = spm.SentencePieceProcessor(
        str(shutil.copy(prepared / "sentencepiece.bpe.model", tmp_path / "m_bpe.model"))
    )
    (tmp_path / "data").mkdir()
    for ours, theirs in (("xs", "de"), ("xt", "en")):
        shutil.copy(prepared / f"dict.{ours}.txt", tmp_path / "data" / f"dict.{theirs}.txt")
        lines = [
            " ".join(model.encode(line, out_type=str)) for line in read(corpus / f"test.{ours}")
        ]
        for split in ("train", "valid", "test"):
            write(tmp_path / "data" / f"{split}.de-en.{theirs}", lines)
    assert run_blocks((ROOT / "docs/paper.md").read_text("utf-8"), tmp_path).count("\nD-") == 40
    text = [
        line.replace(" ", "").replace("▁", " ").strip() for line in read(tmp_path / "train.dpe.en")
    ]
    assert text == read(corpus / "test.xt")
