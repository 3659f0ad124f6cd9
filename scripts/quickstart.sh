#!/usr/bin/env bash
# Prepares a corpus, trains a small DPE model, translates, and shows what the model learned.
#
# usage: scripts/quickstart.sh [CORPUS SOURCE TARGET]
#
# CORPUS is a folder with train, valid (or val, or dev) and test files for both languages, such as
# train.de or train.de.gz. Without one, a synthetic pair of invented languages is used.
# VOCAB_SIZE, UPDATES and OUT (the folder for the results) can be set in the environment.
set -euo pipefail
if [[ $# != 0 && $# != 3 ]]; then
  sed -n '2,/^set/s/^# \{0,1\}//p' "$0" >&2
  exit 2
fi
source "$(dirname "$0")/setup.sh"
mkdir -p "$root/runs"
out=${OUT:-$(mktemp -d "$root/runs/quickstart-XXXX")}
mkdir -p "$out"

if [[ $# == 3 ]]; then
  corpus=$1 source=$2 target=$3
  vocab_size=${VOCAB_SIZE:-8000} updates=${UPDATES:-1500} width=128 tokens=2100 warmup=300
else
  corpus=$out/synthetic source=xs target=xt
  vocab_size=${VOCAB_SIZE:-200} updates=${UPDATES:-1200} width=64 tokens=600 warmup=100
  show fairseq-ext synthetic --destdir "$corpus"
fi

# The prefix of the first of these splits that the corpus has.
prefix() {
  for name; do
    for file in "$corpus/$name.$source"{,.gz} "$corpus/$name"_*".$source"{,.gz}; do
      [[ -f $file ]] && file=${file%.gz} && echo "${file%".$source"}" && return
    done
  done
  echo "$corpus/$1"
}

prepare=(fairseq-ext prepare -s "$source" -t "$target" --trainpref "$(prefix train)"
  --validpref "$(prefix valid val dev)" --testpref "$(prefix test)" --destdir "$out/data")
if ! show "${prepare[@]}" --vocab-size "$vocab_size" 2>&1 | tee "$out/prepare.log" >&2; then
  # A small corpus can't fill the vocabulary, and the refusal says what it can.
  vocab_size=$(grep -oE 'ask for at most [0-9]+' "$out/prepare.log" | grep -oE '[0-9]+')
  show "${prepare[@]}" --vocab-size $((vocab_size * 3 / 4))
fi

# logged NAME COMMAND... shows the command, and keeps its many lines in a file unless it fails.
logged() {
  show_only "${@:2}"
  "${@:2}" 2>&1 | tee "$out/$1" | sed -un 's/.*valid | \(epoch [0-9]*\) | .* subset\(.*\) | wps.*/\1\2/p' ||
    { tail -n 20 "$out/$1" >&2 && exit 1; }
}

dpe=("$out/data" --user-dir "$(fairseq-ext user-dir)" --task dpe_translation
  --skip-invalid-size-inputs-valid-test)
logged train.log fairseq-train "${dpe[@]}" --arch dpe_transformer_tiny --criterion dpe_lattice \
  --{en,de}coder-layers=2 --{en,de}coder-embed-dim=$width --{en,de}coder-normalize-before \
  --share-all-embeddings --label-smoothing 0.1 --optimizer adam --adam-betas '(0.9,0.98)' \
  --lr 5e-3 --lr-scheduler inverse_sqrt --warmup-updates $warmup --max-tokens $tokens \
  --max-update "$updates" --save-dir "$out" --no-epoch-checkpoints --log-format simple

dpe+=(--path "$out/checkpoint_best.pt" --batch-size 128)
logged test.out fairseq-generate "${dpe[@]}" --post-process sentencepiece --scoring sacrebleu
logged segmented.out fairseq-generate "${dpe[@]}" --score-reference

printf '\nSome translations (S source, T reference, D model):\n'
awk -F'\t' '/^[STD]-[0-2]\t/ { print "  " substr($1, 1, 1) "  " $NF }' "$out/test.out"
printf '\nWords that DPE splits differently from BPE:\n'
awk -F'\t' '
  /^T-/ { split($NF, bpe, " ?▁") }
  /^H-/ { for (i = split($NF, dpe, " ?▁"); i > 1; i--)
            if (dpe[i] != bpe[i] && !seen[bpe[i]]++ && shown++ < 8)
              printf "  BPE  %-24s DPE  %s\n", bpe[i], dpe[i] }' "$out/segmented.out"
printf '\n%s\nEverything is in %s\n' "$(grep '^Generate' "$out/test.out")" "$out"
