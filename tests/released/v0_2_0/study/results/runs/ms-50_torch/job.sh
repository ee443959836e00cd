#!/bin/bash
# Run ms-50_torch on site site, written by profsweep.
# It also runs by hand, with `sbatch job.sh` or `bash job.sh`, and then prints where its files go.
#SBATCH --job-name=ms-50_torch
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --mem=1G
#SBATCH --time=00:05:00
#SBATCH --gpus-per-node=1

set -eo pipefail
trap 'echo "job.sh stopped at line $LINENO: $BASH_COMMAND" >&2' ERR

profsweep_study=/srv/study
profsweep_results=/srv/study/results
profsweep_python=/srv/profsweep/.venv/bin/python
profsweep_runtime=$profsweep_results/.profsweep/runtime/profsweep
profsweep_out=${PROFSWEEP_OUT:-$(mktemp -d "$profsweep_results/by-hand-ms-50_torch.XXXX")}
[[ $PROFSWEEP_OUT ]] || echo "Writing to $profsweep_out"
unset PROFSWEEP_OUT

export PROFSWEEP_RUN_DIR=$profsweep_out/output
mkdir -p "$PROFSWEEP_RUN_DIR"
cd "$profsweep_study"

echo "Sleeping 50 ms a step"

# Environment
export DATA_FOLDER=/data

# Arguments of torch.profiler.profile
options=(record_shapes=true)

capture=("$profsweep_python" -I "$profsweep_runtime/capture")

# The supervisor watches the clock and cleans up. Each task starts the program under the profiler.
exec "${capture[@]}" supervise --out "$profsweep_out" --profiler torch --minutes 5 \
    --elapsed "$SECONDS" -- \
  "${capture[@]}" task --out "$profsweep_out" --profiler torch --launcher none --threads 1 \
    --auto \
    "${options[@]/#/--option=}" -- \
  python train.py --ms 50
