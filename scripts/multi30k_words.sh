#!/usr/bin/env bash
# Compares the word-subword Transformer's combiners and features with their control on Multi30k de-en.
# usage: scripts/multi30k_words.sh FOLDER    (train, val and test_2016_flickr, the German as CoNLL-U)
set -euo pipefail
source "$(dirname "$0")/recipe.sh"
corpus=$1
prepare de en 8000 -trees
flags+=(--max-tokens $((2100 * scale)) --criterion label_smoothed_cross_entropy)
words=(--arch word_subword_transformer $fast)
factored=("${user_dir[@]}" --task factored_translation)
dense=(--factor-mode sum --linguistic-dropout 0)
combiners=(sum mean attention caoss gru)

train control "$data" --arch transformer
for name in "${combiners[@]}"; do train $name "$data" "${user_dir[@]}" "${words[@]}" --word-combiner $name; done
train words-sparse "$data" "${factored[@]}" "${words[@]}"
train words-dense "$data" "${factored[@]}" "${words[@]}" "${dense[@]}"
train dense "$data" "${factored[@]}" --arch sparse_factored_transformer "${dense[@]}"

for subset in valid:val test:$test_set; do
  test_set=${subset#*:} options=(--gen-subset "${subset%:*}")
  translate control "$data" "${options[@]}"
  for name in "${combiners[@]}"; do translate $name "$data" "${user_dir[@]}" "${options[@]}"; done
  for name in words-sparse words-dense dense; do translate $name "$data" "${factored[@]}" "${options[@]}"; done
  score control "${combiners[@]}" words-sparse words-dense dense
done
