#!/bin/sh
# Runs the kernels' tests under AddressSanitizer and UndefinedBehaviorSanitizer (Linux, GCC).
# Usage: [PYTHON=.venv/bin/python] tests/cutoff/sanitize.sh. The build is in a temporary folder.
set -eu
cd "$(dirname "$0")/../.."
python=$("${PYTHON:-python}" -c 'import sys; print(sys.executable)')
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R bayeslin ext tests setup.py pyproject.toml README.md "$copy"
cd "$copy"

flags="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g"
CC=gcc CFLAGS=$flags LDFLAGS=$flags "$python" setup.py --quiet build_ext --inplace --force

# Python's own allocator would hide overruns, and it frees little at exit. Without libstdc++
# preloaded, the sanitizer aborts at any other library's first C++ exception.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)" \
PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0 "$python" - <<'PYTHON'
from pathlib import Path

import pytest

from bayeslin.cutoff import _kernels

assert Path(_kernels.__file__).resolve().is_relative_to(Path.cwd()), "not the sanitised build"
raise SystemExit(pytest.main(["-q", "--capture=sys", "tests/cutoff", "tests/algebra"]))
PYTHON
