- check: dlprof
  run: |
    dlprof=$(setting executable dlprof)
    command -v "$dlprof" >/dev/null || fail "\`$dlprof\` was not found."
    said=$("$dlprof" --version 2>&1) || fail "$said"
    echo $said
  remedy: >-
    Activate the environment that has DLProf in `setup`, or use a container with it. Profiler `nsys` gives the same
    panels without it.
- check: dlprof mode
  # Each build has only some modes, and its help lists them.
  run: |
    dlprof=$(setting executable dlprof) mode=$(setting --mode pytorch)
    said=$("$dlprof" --help 2>&1) || skip "\`$dlprof\` gives no help."
    [[ $said == *"$mode"* ]] || warn "The help of this DLProf names no mode $mode."
    echo "$mode"
  remedy: Correct `dlprof.mode`, or use the DLProf that was built for the program's framework.
- check: dlprof and PyTorch
  run: |
    [[ $(setting --mode pytorch) == pytorch ]] || { echo "The program is not PyTorch."; exit; }
    found=$(package_version torch 2>&1) || { status=$?; echo "$found"; exit "$status"; }
    [[ $found =~ ^torch\ ([2-9]|[1-9][0-9]) ]] && fail "DLProf supports only PyTorch below 2.0, and the program has ${found#torch }."
    echo "$found"
  remedy: Use profiler `nsys`, which gives the same panels. For TensorFlow, set `dlprof.mode`.
- check: dlprof plug-in
  run: |
    [[ $(setting --mode pytorch) == pytorch ]] || { echo "The program is not PyTorch."; exit; }
    found=$(package_version nvidia_dlprof_pytorch_nvtx 2>&1) || { [[ $PYTHON ]] && warn "$found" || skip "$found"; }
    echo "$found"
  remedy: Install `nvidia-dlprof[pytorch]` beside the program. Without it DLProf's reports lack operators.
