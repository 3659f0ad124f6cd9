#!/usr/bin/env bash
# Iterative expansion on Multi30k: translation de-en, the bias, a parser's agreement, and the
# language model beside a stock one.
#
# usage: scripts/multi30k_expansion.sh FOLDER PARSER [PART...]    (parts: translation, language-model)
#
# FOLDER has train, val and test_2016_flickr, the English as CoNLL-U. PARSER is the model that
# fairseq-ext annotate labelled it with.
set -euo pipefail
source "$(dirname "$0")/recipe.sh"
corpus=$1 parser=$2
shift 2
flags+=(--max-tokens $((2100 * scale)))
figures() { python "$root/scripts/expansion_figures.py" "$@"; }
prepare de en 8000 -trees

translation() {
  local task=("${user_dir[@]}" --task expansion_translation) trees=$out/expansion.conllu
  train control "$data" --arch transformer --criterion label_smoothed_cross_entropy
  train expansion "$data" "${task[@]}" --arch expansion_transformer --criterion expansion_loss $fast
  translate control "$data"
  for options in "--beam 1" "--expansion-bias amod="{0.25,2,4,8,16} ""; do
    rm -f "$trees"
    translate expansion "$data" "${task[@]}" --print-step --output-trees "$trees" $options 2>/dev/null
    printf '%-28s' "${options:-default}"
    awk -F'\t' '/^I-/ { s += $2; n++ } /^P-/ { p += split($2, _, " ") - 1 }
      END { printf "%.2f steps, %.2f pieces, ", s / n, p / n }' "$out/expansion.out"
    awk -F'\t' 'NF == 10 { n++; a += $8 == "amod" } END { printf "%.1f%% amod, ", 100 * a / n }' "$trees"
    sacrebleu <(text "$corpus/$test_set.en") -i "$out/expansion.txt" -f text | grep -oE '= [0-9.]+ .*ratio = [0-9.]+'
  done
  score control expansion
  rm -f "$out/parsed.conllu"
  fairseq-ext annotate --model "$parser" --input "$out/expansion.txt" --output "$out/parsed.conllu"
  figures agreement "$trees" "$out/parsed.conllu"
}

language-model() {
  local english=$out/en task=("${user_dir[@]}" --task expansion_language_modeling)
  [[ -d $english ]] || show fairseq-ext prepare -s en --only-source --vocab-from "$data" --destdir "$english" \
    --trainpref "$corpus/train" --validpref "$corpus/val" --testpref "$corpus/$test_set"
  flags+=(--label-smoothing 0)
  train expansion-lm "$english" "${task[@]}" --arch expansion_lm --criterion expansion_loss $fast
  train stock-lm "$english" "${user_dir[@]}" --task language_modeling --sample-break-mode eos \
    --arch transformer_lm --criterion label_smoothed_cross_entropy
  mkdir -p "$out/samples"
  for temperature in 0.7 0.8 0.9 1.0 1.1 1.2; do
    local options=(--sampling --temperature $temperature --beam 2 --nbest 2 --max-len-b 60)
    translate expansion-lm "$english" "${task[@]}" "${options[@]}" 2>/dev/null
    # Shuffled, because a line's two samples are printed with the likelier first.
    grep '^D-' "$out/expansion-lm.out" | cut -f3 | shuf --random-source "$english/dict.txt" >"$out/samples/expansion-$temperature.txt"
    head -c 2000 /dev/zero | tr '\0' '\n' | fairseq-interactive "$english" --task language_modeling \
      --path "$out/stock-lm/checkpoint_last.pt" "${options[@]}" --beam 1 --nbest 1 --buffer-size 250 \
      --batch-size 250 --post-process sentencepiece 2>/dev/null | grep '^D-' | cut -f3 >"$out/samples/Transformer-$temperature.txt"
  done
  figures diversity "$(ls "$corpus/$test_set".en* | head -n 1)" "$out/diversity.png" "$out"/samples/*.txt
}

[[ $# != 0 ]] || set -- translation language-model
for part; do "$part"; done
