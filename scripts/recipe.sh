# Sourced by the Multi30k scripts: the data, the two recipes, and training and scoring with them.
# RECIPE is short (the default; minutes on a CPU) or full (for a GPU). OUT is the results folder,
# where finished steps are kept and not repeated. SEED is fairseq's seed. FAST= (empty) trains
# this plugin's architectures in float32.
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
recipe=${RECIPE:-short}
out=${OUT:-$root/runs/multi30k-$recipe}
user_dir=(--user-dir "$(fairseq-ext user-dir)")
test_set=test_2016_flickr
fast=${FAST---bfloat16}
mkdir -p "$out"

case $recipe in
  short) layers=2 epochs=6 scale=1 flags=(--dropout 0.1 --warmup-updates 300) normalize_before=1 ;;
  full) layers=4 epochs=46 scale=2 flags=(--dropout 0.3 --warmup-updates 2000) normalize_before= ;;
  *) echo "RECIPE is short or full, not $recipe" >&2 && exit 2 ;;
esac
flags+=(--optimizer adam --adam-betas '(0.9,0.98)' --lr 5e-3 --lr-scheduler inverse_sqrt
  --label-smoothing 0.1 --max-epoch $epochs --seed "${SEED:-1}" --no-epoch-checkpoints
  --log-format simple)

# fetch [FOLDER] sets $corpus to a folder of Multi30k's raw files, downloading one if none is given.
fetch() {
  corpus=${1:-$root/runs/multi30k}
  [[ -n ${1:-} ]] && return
  echo "Multi30k (Elliott et al., 2016) is for non-commercial research." >&2
  for file in {train,val,$test_set}.{de,en,cs}.gz; do
    [[ -f $corpus/$file ]] && continue
    show curl --fail --silent --show-error --location --create-dirs --output "$corpus/part" \
      "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/$file"
    mv "$corpus/part" "$corpus/$file"
  done
}

# prepare SOURCE TARGET PIECES [SUFFIX] sets $data.
prepare() {
  source=$1 target=$2 data=$out/$1-$2${4:-}
  [[ -d $data ]] || show fairseq-ext prepare -s "$1" -t "$2" --vocab-size "$3" --destdir "$data" \
    --trainpref "$corpus/train" --validpref "$corpus/val" --testpref "$corpus/$test_set"
}

# train NAME FOLDER FLAGS... leaves $out/NAME/checkpoint_last.pt.
train() {
  local save=$out/$1 folder=$2 sides="encoder decoder" shape=(--share-all-embeddings)
  shift 2
  [[ -f $save/done ]] && return
  [[ $* != *transformer_lm* ]] || sides=decoder shape=(--share-decoder-input-output-embed)
  for side in $sides; do
    shape+=(--$side-{layers=$layers,embed-dim=128,ffn-embed-dim=256,attention-heads=4}
      ${normalize_before:+--$side-normalize-before})
  done
  show fairseq-train "$folder" "$@" "${shape[@]}" "${flags[@]}" --save-dir "$save" >>"$save.log"
  touch "$save/done"
}

# translate NAME FOLDER FLAGS... leaves the test set's translation in $out/NAME.txt.
translate() {
  local save=$out/$1 folder=$2
  shift 2
  show fairseq-generate "$folder" --path "$save/checkpoint_last.pt" --beam 5 --batch-size 128 \
    --post-process sentencepiece "$@" >"$save.out"
  grep '^D-' "$save.out" | cut -c3- | sort -n | cut -f3 >"$save.txt"
}

# text STEM prints the lines of a text file or a treebank, named without .conllu or .gz.
text() {
  for file in "$1"{.conllu,}{,.gz}; do [[ -f $file ]] && break; done
  if [[ $file == *.conllu* ]]; then gzip -cdf "$file" | sed -n 's/^# text = //p'; else gzip -cdf "$file"; fi
}

# score NAME... compares the translations with the raw reference, and the others with the first.
score() {
  text "$corpus/$test_set.$target" >"$out/reference.$target"
  (cd "$out" && show sacrebleu "reference.$target" -i "${@/%/.txt}" -m bleu chrf -f text ${2:+--paired-bs})
}
