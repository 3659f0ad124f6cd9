#!/usr/bin/env bash
# Checks that a plain `pip install` is enough: of the built wheel, then of this repository's git
# URL, in a new environment outside the checkout. Needs the pip of Python 3.10 or 3.11 (see
# docs/install.md), which brings fairseq's own pins, hydra 1.0 among them.
set -euo pipefail
FAIRSEQ_EXT_VENV=active source "$(dirname "$0")/setup.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "Failed: $BASH_COMMAND" >&2' ERR
cd "$work"
"${PYTHON:-python3}" -m venv venv
source venv/bin/activate
install_torch
git clone --quiet "$root" clone
pip wheel --quiet --no-deps --wheel-dir . ./clone
rm -rf clone

for package in ./fairseq_ext-*.whl "git+file://$root"; do
  show pip install --quiet "$package"
  fairseq-ext synthetic --destdir run/text --pairs 300 --held-out 8
  fairseq-ext prepare -s xs -t xt --trainpref run/text/train --{valid,test}pref=run/text/test \
    --vocab-size 100 --destdir run/data
  small=(--{en,de}coder-{layers=1,embed-dim=16} --optimizer adam --lr 1e-3 --max-tokens 500)
  dpe=(--user-dir "$(fairseq-ext user-dir)" --task dpe_translation)
  {
    fairseq-train run/data "${dpe[@]}" --arch dpe_transformer --criterion dpe_lattice \
      "${small[@]}" --max-update 2 --save-dir run/dpe
    fairseq-generate run/data "${dpe[@]}" --path run/dpe/checkpoint_last.pt --max-len-b 5
    for updates in 2 4; do
      fairseq-train run/data --arch transformer "${small[@]}" --max-update $updates --save-dir run/stock
    done
    fairseq-generate run/data --path run/stock/checkpoint_last.pt --max-len-b 5
  } >log 2>&1 || { tail -n 40 log && exit 1; }
  grep -q 'Loaded checkpoint.*@ 2 updates' log
  [[ $(grep -c '^D-' log) == 16 ]]
  pip install --quiet pytest # whose import hook must not hide hydra from ours
  echo 'def test_import(): import fairseq' >run/test_import.py
  pytest --quiet run/test_import.py >log || { tail -n 40 log && exit 1; }
  pip uninstall --quiet --yes fairseq-ext
  [[ -z $(find venv -iname '*fairseq?ext*') ]]
  rm -r run
done
echo "Both ways of installing work."
