#!/usr/bin/env bash
# Compares factors and linguistic vocabularies with their control on Multi30k de-en.
#
# usage: scripts/multi30k_factors.sh FOLDER [TEST_PREFIX...]
#
# FOLDER has train, val and test_2016_flickr in both languages, the German as CoNLL-U from
# fairseq-ext annotate. Each TEST_PREFIX names a further test set, such as one out of domain.
set -euo pipefail
source "$(dirname "$0")/recipe.sh"
python -c 'import morfessor' 2>/dev/null || pip install --quiet morfessor
corpus=$1
tests=("$corpus/$test_set" "${@:2}")
others=(-s de -t en --validpref "$corpus/val" --testpref "$(IFS=, && echo "${tests[*]}")")
flags+=(--max-tokens $((2100 * scale)))

data=$out/de-en-parsed small=$out/de-en-5000
[[ -d $data ]] || show fairseq-ext prepare "${others[@]}" --trainpref "$corpus/train" --morfessor --destdir "$data"
if [[ ! -d $small ]]; then
  gzip -cdf "$corpus"/train.de.conllu* | awk -v RS= -v ORS='\n\n' 'NR <= 5000' >"$out/first.de.conllu"
  text "$corpus/train.en" | awk 'NR <= 5000' >"$out/first.en"
  show fairseq-ext prepare "${others[@]}" --trainpref "$out/first" --vocab-size 4000 --destdir "$small"
fi

smoothed=(--criterion label_smoothed_cross_entropy)
factored=("${user_dir[@]}" --task factored_translation)
linguistic=("${user_dir[@]}" --task linguistic_translation)
stock=(--arch transformer "${smoothed[@]}")
sparse=("${factored[@]}" --arch sparse_factored_transformer $fast "${smoothed[@]}")

train control "$data" "${stock[@]}"
train sparse "$data" "${sparse[@]}"
train sparse-no-dropout "$data" "${sparse[@]}" --linguistic-dropout 0
train dense "$data" "${sparse[@]}" --factor-mode sum --linguistic-dropout 0
train lemmatized "$data" "${linguistic[@]}" "${stock[@]}" --source-vocabulary lemmatized
train morph "$data" "${linguistic[@]}" "${stock[@]}" --source-vocabulary morph
flags+=(--max-epoch $((epochs * 3)))
train control-5000 "$small" "${stock[@]}"
train sparse-5000 "$small" "${sparse[@]}"
train dense-5000 "$small" "${sparse[@]}" --factor-mode sum --linguistic-dropout 0

# row LABEL NAME FOLDER FLAGS... prints BLEU and chrF on each test set.
row() {
  printf '%-24s' "$1"
  for number in "${!tests[@]}"; do
    translate "${@:2}" --gen-subset "test${number#0}" 2>>"$out/translate.log"
    sacrebleu <(text "${tests[number]}.en") -i "$out/$2.txt" -m bleu chrf -b -f text | xargs printf '%7s'
  done
  echo
}
echo "BLEU and chrF on ${tests[*]}"
row control control "$data"
for name in dense sparse-no-dropout sparse; do row $name $name "$data" "${factored[@]}"; done
for raw in lexicon none; do row "sparse, $raw" sparse "$data" "${factored[@]}" --annotator $raw; done
for name in lemmatized morph; do row $name $name "$data" "${linguistic[@]}"; done
row control-5000 control-5000 "$small"
for name in dense-5000 sparse-5000; do row $name $name "$small" "${factored[@]}"; done
