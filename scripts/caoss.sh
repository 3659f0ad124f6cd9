#!/usr/bin/env bash
# CAOSS's held-out ranks for English and German, and its correlations with LADEC's ratings.
# usage: scripts/caoss.sh LADEC.csv[.gz] dekor-train.tsv[.gz] [ENGLISH_VECTORS GERMAN_VECTORS]
set -euo pipefail
ladec=$1 dekor=$2
english=(--vectors "${3:-en_core_web_lg}" --modifier c1 --head c2 --compound stim --where correctParse=yes)
german=(--vectors "${4:-de_core_news_lg}" --splits 1 --no-header --ignore-case)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# Fits to four rows in five, and ranks the fifth.
held_out() {
  local table=$1 headers=$2 model=$work/$3
  shift 3
  gzip -cdf "$table" | awk -v h="$headers" 'NR <= h || (NR - h) % 5' > "$work/train"
  gzip -cdf "$table" | awk -v h="$headers" 'NR <= h || (NR - h) % 5 == 0' > "$work/test"
  fairseq-ext caoss fit "$@" --compounds "$work/train" --output "$model"
  fairseq-ext caoss evaluate "$model" "$@" --compounds "$work/test"
  fairseq-ext caoss evaluate "$model" "$@" --compounds "$work/test" --all-words
}

held_out "$ladec" 1 english "${english[@]}"
fairseq-ext caoss evaluate "$work/english" "${english[@]}" --compounds "$work/test" --families
held_out "$dekor" 0 german "${german[@]}"
fairseq-ext caoss fit "${english[@]}" --compounds "$ladec" --output "$work/ladec"
fairseq-ext caoss evaluate "$work/ladec" "${english[@]}" --compounds "$ladec" \
  --ratings ratingcmp,ratingC1,ratingC2
