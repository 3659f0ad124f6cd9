#!/usr/bin/env bash
# Scores BPE, unigram, Morfessor and DPE against gold morphs. Each learns from the bare words of
# TRAIN, and never sees its morphs. Both files are in the format of SIGMORPHON 2022's word task.
# usage: scripts/morphs.sh TRAIN.tsv[.gz] GOLD.tsv[.gz] [PIECES]
set -euo pipefail
pieces=${3:-2000}
OUT=${OUT:-$(dirname "$0")/../runs/morphs-$pieces}
source "$(dirname "$0")/recipe.sh"
command -v morfessor >/dev/null || pip install --quiet morfessor
gold=$2
gzip -cdf "$1" | cut -f1 >"$out/train.words"
gzip -cdf "$gold" | cut -f1 >"$out/gold.words"

for kind in bpe unigram; do
  [[ -d $out/$kind ]] || show fairseq-ext prepare -s words --only-source --trainpref "$out/train" \
    --validpref "$out/train" --subword-type $kind --vocab-size "$pieces" --destdir "$out/$kind"
  python - "$out/$kind/sentencepiece.bpe.model" "$out/gold.words" >"$out/$kind.txt" <<'PYTHON'
import sys, sentencepiece
model = sentencepiece.SentencePieceProcessor(sys.argv[1])
for word in open(sys.argv[2], encoding="utf-8"):
    print(*model.encode(word, out_type=str))
PYTHON
  train dpe-on-$kind "$out/$kind" "${user_dir[@]}" --task dpe_language_modeling --arch dpe_lm \
    --criterion dpe_lattice --batch-size $((120 * scale)) --disable-validation
  show fairseq-ext segment "$out/$kind" --path "$out/dpe-on-$kind/checkpoint_last.pt" \
    --input "$out/gold.words" >"$out/dpe-on-$kind.txt"
done
show morfessor -e utf-8 --randseed 1 -t "$out/train.words" -T "$out/gold.words" \
  --output-format '{analysis} ' --output-newlines -o "$out/morfessor.txt" 2>"$out/morfessor.log"

for system in bpe unigram morfessor dpe-on-bpe dpe-on-unigram; do
  printf '%-16s' $system
  fairseq-ext score-morphs "$gold" --input "$out/$system.txt" | tail -n 1
done | cat <(printf '%-16sprecis.\trecall\tF1\twords\tskipped\n' '') -
