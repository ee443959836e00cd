#!/usr/bin/env bash
# Runs the probe's tests with their programs on another Python and PyTorch. Needs micromamba, and gigabytes of disk.
#
#   benchmarks/versions.sh FOLDER 3.8 1.13.1
#   benchmarks/versions.sh FOLDER 3.14 2.14.1
#
# The environment is made in FOLDER, unless it is there already. PyTorch comes from PyPI, since conda-forge's 1.13 was
# built without its profiler.
set -euo pipefail
folder=$(realpath -m "${1:?FOLDER}") python=${2:?the version of Python} torch=${3:?the version of PyTorch}
cd "$(dirname "$0")/.."

[[ -d $folder ]] || micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge \
  "python=$python" pip
"$folder/bin/pip" install --quiet "torch==$torch" numpy

chosen="not other_framework"
[[ $torch != 1.* ]] || chosen+=" and not torch2"
PROFSWEEP_TEST_TRAINING_PYTHON=$folder/bin/python .venv/bin/pytest tests/probe -m "$chosen" "${@:4}"
