#!/bin/bash
# Run tune-proof-baseline-3--data-present_none on site generic, written by profsweep.
# It also runs by hand, with `sbatch job.sh` or `bash job.sh`, and then prints where its files go.
#SBATCH --job-name=tune-proof-baseline-3--data-present_none
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=2G
#SBATCH --time=00:04:00

set -eo pipefail
trap 'echo "job.sh stopped at line $LINENO: $BASH_COMMAND" >&2' ERR

profsweep_study=/srv/tuning
profsweep_results=/srv/tuning/results
profsweep_python=/srv/profsweep/.venv/bin/python
profsweep_runtime=$profsweep_results/.profsweep/runtime/profsweep
profsweep_out=${PROFSWEEP_OUT:-$(mktemp -d "$profsweep_results/by-hand-tune-proof-baseline-3--data-present_none.XXXX")}
[[ $PROFSWEEP_OUT ]] || echo "Writing to $profsweep_out"
unset PROFSWEEP_OUT

export PROFSWEEP_RUN_DIR=$profsweep_out/output
mkdir -p "$PROFSWEEP_RUN_DIR"
cd "$profsweep_study"

# Set-up
test present = present

# Environment
export OMP_NUM_THREADS=1
export PYTHONHASHSEED=0
export PROFSWEEP_TRIAL=same

# No profiler: only the steps are timed.
options=()

capture=("$profsweep_python" -I "$profsweep_runtime/capture")

# The supervisor watches the clock and cleans up. Each task starts the program under the profiler.
exec "${capture[@]}" supervise --out "$profsweep_out" --profiler none --minutes 4 \
    --elapsed "$SECONDS" -- \
  "${capture[@]}" task --out "$profsweep_out" --profiler none --launcher none --threads 2 \
    --skip 8 --record 12 \
    --apply persistent_workers=false \
    --apply threads=false \
    --apply fused_optimizer=false \
    --apply compile=false \
    --apply bf16=false \
    "${options[@]/#/--option=}" -- \
  python train.py
