#!/usr/bin/env bash
# Checks the engine on this machine's GPU. It needs NumPy, Numba, numba-cuda, CuPy and pytest only.
# Usage: infra/check-gpu.sh [BATCH], where BATCH was saved on any machine; default: save one here.
set -euo pipefail

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
batch="$(realpath "${1:-$work/batch.npz}")"
cd "$(dirname "$0")/.."
compare=(python -m gpuacs.backends.comparison)

[[ $# -gt 0 ]] || "${compare[@]}" save "$batch"
"${compare[@]}" check "$batch"
python -m pytest -m gpu tests/backends/test_gpu.py

if command -v compute-sanitizer >/dev/null; then
    for tool in memcheck synccheck; do
        compute-sanitizer --tool "$tool" --error-exitcode 1 \
            python -c "from gpuacs.backends.comparison import self_check; self_check()"
    done
else
    echo "compute-sanitizer is not on PATH, so memory and barriers were not checked."
fi
