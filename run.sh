#!/usr/bin/env bash
# Runs the project in a virtual environment of its own, which it sets up on first use.
set -euo pipefail
cd "$(dirname "$0")"

# Installs the given extra at the tested versions, unless that is already done.
install() {
    local stamp=".venv/installed-$1" wanted
    wanted=$(cat pyproject.toml constraints.txt | cksum)
    if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
        [ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
        echo "Installing into .venv; this takes a few minutes, once." >&2
        .venv/bin/pip install --quiet "$(grep '^torch==' constraints.txt)"
        .venv/bin/pip install --quiet --constraint constraints.txt --editable ".[$1]"
        echo "$wanted" > "$stamp"
    fi
    export PATH="$PWD/.venv/bin:$PATH"
}

case "${1:-}" in
    search) install plot; python examples/grid_search.py ;;
    test) install dev; pytest --numprocesses auto --maxprocesses 4 "${@:2}" ;;
    docs) install dev; sphinx-build --fail-on-warning --quiet docs docs/_build "${@:2}" ;;
    python) install dev; python "${@:2}" ;;
    *) echo "Usage: bash run.sh search | test | docs | python SCRIPT" >&2 && exit 2 ;;
esac
