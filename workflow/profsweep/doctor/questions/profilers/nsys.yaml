- check: nsys
  run: |
    nsys=$(setting executable nsys)
    command -v "$nsys" >/dev/null || fail "\`$nsys\` was not found."
    "$nsys" --version
  remedy: >-
    Add the module that provides Nsight Systems to `modules` (`module avail nsight cuda nvhpc` may show it), or use
    profiler `torch`.
- check: nsys options
  # A real session that never starts to collect: nsys is the best judge of its own options.
  run: |
    nsys=$(setting executable nsys)
    flags=()
    for option in "$@"; do
      [[ $option == -* ]] || continue
      if [[ $option == --gpu-metrics-devices* && $("$nsys" profile --help) != *--gpu-metrics-devices* ]]; then
        option=${option/devices/device}  # as a capture spells it for an older nsys
      fi
      if [[ $option == --gpu-metrics-* && $for_slurm && ! $on_node ]]; then
        # Its value is judged against the GPUs, which the login node lacks.
        "$nsys" profile --help | grep -c -e "${option%%=*}[= ]" >/dev/null || fail "This nsys has no ${option%%=*}."
      else
        flags+=("$option")
      fi
    done
    said=$(env -i PATH="$PATH" HOME="$HOME" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" TMPDIR="$work" "$nsys" profile "${flags[@]}" \
      --output="${work//%/%%}/trial" --kill=none --wait=primary \
      --capture-range=nvtx --nvtx-capture=never --capture-range-end=stop true 2>&1) || fail "${said%%usage:*}"
    echo "${flags[*]}"
  remedy: Correct the `nsys` block, or load a newer Nsight Systems.
