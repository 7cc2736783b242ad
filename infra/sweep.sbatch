#!/usr/bin/env bash
# Starts Ray on a Slurm job's nodes and runs a sweep there. With gpuacs and ray on the PATH:
#   sbatch --nodes=4 infra/sweep.sbatch STUDY [OPTIONS OF gpuacs sweep]
# A job that is requeued, or submitted again, goes on where the last one stopped.
#SBATCH --job-name=gpuacs
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append
set -euo pipefail
: "${1:?give a study, as in: sbatch sweep.sbatch quickstart}"

RAY_AUTH_TOKEN="$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')"
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
export MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456
export GPUACS_CACHE_DIR="${GPUACS_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/gpuacs}"
export PYTHONUSERBASE="${PYTHONUSERBASE:-$HOME/.local}"

scratch="$(mktemp -d /tmp/gpuacs-XXXXXX)"  # short, for the paths of Ray's sockets
started=()
finish() {
    kill "${started[@]}" 2>/dev/null || true
    wait
    rm -rf "$scratch"
}
trap finish EXIT

# A Ray head probes cloud metadata addresses unless its home has this file.
echo '{}' >"$scratch/ray_bootstrap_config.yaml"
HOME="$scratch" ray start --head --block --port=0 --include-dashboard=false \
    --temp-dir="$scratch" --num-cpus="$SLURM_CPUS_ON_NODE" >/dev/null &
started+=($!)
until [[ -s "$scratch/ray_current_cluster" ]]; do
    kill -0 "${started[0]}"
    sleep 1
done
address="$(<"$scratch/ray_current_cluster")"

if ((others = SLURM_JOB_NUM_NODES - 1)); then
    # shellcheck disable=SC2016  # each node counts its own cores
    srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --whole \
        --no-kill --kill-on-bad-exit=0 --wait=0 \
        bash -c 'exec ray start --block --address="$0" --num-cpus="$SLURM_CPUS_ON_NODE"' \
        "$address" >/dev/null &
    started+=($!)
fi

gpuacs sweep "$@" --address "$address"
