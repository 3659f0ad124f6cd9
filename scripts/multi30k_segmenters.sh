#!/usr/bin/env bash
# The DPE paper's comparison on Multi30k en-cs: one stock Transformer on four segmentations.
# usage: scripts/multi30k_segmenters.sh [FOLDER]    (without a folder, Multi30k is downloaded)
set -euo pipefail
source "$(dirname "$0")/recipe.sh"
fetch "${1:-}"
prepare en cs 2000
# By sentences, so that systems with longer segmentations get no more updates.
flags+=(--batch-size $((116 * scale)) --required-batch-size-multiple 1)
dpe=("${user_dir[@]}" --criterion dpe_lattice)
stock=(--arch transformer --criterion label_smoothed_cross_entropy)
task=("${user_dir[@]}" --task resegmented_translation)
target_dpe=(--target-segmenter "$out/cs-segmenter/checkpoint_last.pt")
source_dpe=(--source-segmenter "$out/en-segmenter/checkpoint_last.pt")
dropout=(--source-segmenter bpe-dropout)

train cs-segmenter "$data" "${dpe[@]}" --task dpe_translation --arch dpe_transformer "${dropout[@]}"
train en-segmenter "$data" "${dpe[@]}" --task dpe_language_modeling --arch dpe_lm --lang en

train bpe "$data" "${stock[@]}"
train dropout "$data" "${task[@]}" "${stock[@]}" "${dropout[@]}" --target-segmenter bpe-dropout
train dropout-dpe "$data" "${task[@]}" "${stock[@]}" "${dropout[@]}" "${target_dpe[@]}"
train dpe-dpe "$data" "${task[@]}" "${stock[@]}" "${source_dpe[@]}" "${target_dpe[@]}"

for system in bpe dropout dropout-dpe dpe-dpe; do
  translate $system "$data" "${task[@]}"
done
score bpe dropout dropout-dpe dpe-dpe
score dropout dropout-dpe
