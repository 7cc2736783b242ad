#!/usr/bin/env bash
# Checks the engine on this machine's GPU. It needs NumPy, Numba, numba-cuda, CuPy and pytest only.
# Usage: infra/check-gpu.sh [BATCH], where BATCH was saved on any machine; default: save one here.
# The timings go to the folder gpucheck.
set -euo pipefail

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
batch="$(realpath "${1:-$work/batch.npz}")"
results="$PWD/gpucheck"
cd "$(dirname "$0")/.."
compare=(python -m gpuacs.backends.comparison)

[[ $# -gt 0 ]] || "${compare[@]}" save "$batch"
"${compare[@]}" check "$batch"
python -m pytest -m gpu tests/backends/test_gpu.py
python -m gpuacs.gpucheck --out "$results"
