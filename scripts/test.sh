#!/usr/bin/env bash
# Installs what the tests need, and runs them. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
[[ $venv == active ]] || pip install --quiet -r "$root/requirements-dev.txt"
cd "$root"
OMP_NUM_THREADS=1 exec python -m pytest --numprocesses auto --maxprocesses 4 "$@"
