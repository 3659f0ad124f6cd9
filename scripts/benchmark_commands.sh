#!/usr/bin/env bash
# Times whole commands, start-up included, beside stock fairseq's on Multi30k de-en.
# usage: scripts/benchmark_commands.sh [FOLDER]    (after scripts/multi30k.sh, whose models it uses)
set -euo pipefail
source "$(dirname "$0")/recipe.sh"
fetch "${1:-}"
prepare de en 8000
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
dpe=("${user_dir[@]}" --task dpe_translation)

# timed LABEL COMMAND... prints the seconds, and the command's own figure for its main loop.
timed() {
  local TIMEFORMAT=%1R
  printf '%-34s%8s s  ' "$1" "$({ time "${@:2}" >"$work/log" 2>&1; } 2>&1)"
  grep -oE 'ups [0-9.]+|[0-9.]+ sentences/s' "$work/log" | tail -n 1 | grep . || echo
}

stock_preparation() {
  python - "$work/train" <<'PYTHON'
import sys, sentencepiece
stem = sys.argv[1]
sentencepiece.SentencePieceTrainer.train(
    input=f"{stem}.de,{stem}.en", model_prefix=stem, model_type="bpe", vocab_size=8000, character_coverage=1
)
model = sentencepiece.SentencePieceProcessor(f"{stem}.model")
for side in ("de", "en"):
    pieces = model.encode(open(f"{stem}.{side}", encoding="utf-8").readlines(), out_type=str)
    print(*map(" ".join, pieces), sep="\n", file=open(f"{stem}-pieces.{side}", "w", encoding="utf-8"))
PYTHON
  fairseq-preprocess -s de -t en --trainpref "$work/train-pieces" --joined-dictionary --workers 2 \
    --destdir "$work/stock"
}

# go_on NAME FLAGS... makes 100 more updates to a trained model.
go_on() {
  local model=$out/$1/checkpoint_last.pt out=$work
  train "$@" --finetune-from-model "$model" --max-update 100 --max-tokens $((2100 * scale))
  cat "$work/$1.log"
}

for side in de en; do gzip -cdf "$corpus"/train.$side* >"$work/train.$side"; done
timed "prepare: SentencePiece, fairseq" stock_preparation
timed "prepare" fairseq-ext prepare -s de -t en --trainpref "$work/train" --destdir "$work/ours"
timed "100 updates: control" go_on control "$data" --arch transformer --criterion label_smoothed_cross_entropy
timed "100 updates: DPE" go_on dpe "$data" "${dpe[@]}" --arch dpe_transformer --criterion dpe_lattice
timed "translate: control" fairseq-generate "$data" --path "$out/control/checkpoint_last.pt" --batch-size 128
for search in pieces exact; do
  timed "translate: DPE, $search" fairseq-generate "$data" "${dpe[@]}" --dpe-search $search \
    --path "$out/dpe/checkpoint_last.pt" --batch-size 128
done
timed "segment the training set" fairseq-ext segment "$data" --path "$out/dpe/checkpoint_last.pt" \
  --source "$work/train.de" --input "$work/train.en" --output "$work/segmented"
