#!/bin/sh
# Builds the last commit as an sdist and a wheel, installs it three ways into empty environments,
# and runs a report in each. It downloads the dependencies, and leaves nothing behind.
# Usage: [PYTHON312=python3.12] [PYTHON313=python3.13] tests/package.sh
set -eu
python312=$("${PYTHON312:-python3.12}" -c 'import sys; print(sys.executable)')
python313=$("${PYTHON313:-python3.13}" -c 'import sys; print(sys.executable)')
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' INT TERM
cd "$scratch"
unset PYTHONPATH
export UV_CACHE_DIR="$scratch/cache"

# Usage: verify ENVIRONMENT METHOD
verify() {
    # An editable install reads the checkout, so only here does a file that fails to ship show.
    git -C source ls-files bayeslin | while read -r file; do
        cmp "source/$file" "$1"/lib/python*/site-packages/"$file"
    done
    "$1/bin/bayeslin" report challenger "damage ~ temperature" --family binomial --method "$2" \
        --replicates 200 --seed 1 -o "$1.html"
    grep -q temperature "$1.html"
    "$1/bin/python" -c 'import bayeslin as bl
assert bl.cutoff.select([9.0, 6.0, 4.0, 0.3, -0.2, 0.1], sigma=1.0).cutoff == 3'
    rm -rf "$1"
    echo "Passed: $1"
}

git clone --quiet "$repository" source
"$python312" -m venv tools
tools/bin/pip install --quiet uv
uv=tools/bin/uv

# uv builds the wheel from the sdist, so the sdist must hold all that the build needs.
$uv build --quiet --python "$python312" --out-dir dist source
ls -l dist

"$python312" -m venv wheel-pip-3.12
wheel-pip-3.12/bin/pip install --quiet --no-compile dist/*.whl
verify wheel-pip-3.12 fast

$uv venv --quiet --python "$python313" sdist-uv-3.13
$uv pip install --quiet --python sdist-uv-3.13 dist/*.tar.gz
verify sdist-uv-3.13 nuts

$uv venv --quiet --python "$python312" git-uv-3.12
$uv pip install --quiet --python git-uv-3.12 "git+file://$scratch/source"
verify git-uv-3.12 fast
