#!/usr/bin/env bash
# Translates Multi30k de-en with DPE, beside its control: the stock Transformer of the same size.
# usage: scripts/multi30k.sh [FOLDER]    (without a folder, Multi30k is downloaded)
set -euo pipefail
source "$(dirname "$0")/recipe.sh"
fetch "${1:-}"
prepare de en 8000
batch=(--max-tokens $((2100 * scale)))

train dpe "$data" "${user_dir[@]}" --task dpe_translation --arch dpe_transformer \
  --criterion dpe_lattice $fast "${batch[@]}"
translate dpe "$data" "${user_dir[@]}" --task dpe_translation --dpe-search exact
mv "$out/dpe.txt" "$out/dpe-exact.txt"
translate dpe "$data" "${user_dir[@]}" --task dpe_translation

train control "$data" --arch transformer --criterion label_smoothed_cross_entropy "${batch[@]}"
translate control "$data"

score control dpe dpe-exact
