- check: ncu
  run: |
    ncu=$(setting executable ncu)
    command -v "$ncu" >/dev/null || fail "\`$ncu\` was not found."
    "$ncu" --version | tail -n 1
  remedy: Add the module that provides Nsight Compute to `modules` (`module avail nsight cuda nvhpc` may show it).
- check: ncu counters
  # The driver refuses the counters only once a kernel is launched, so this launches an empty one through it.
  run: |
    [[ $on_node || ! $for_slurm ]] || skip "Only a node can tell whether counters are permitted. Add --on-node."
    [[ $PYTHON ]] || PYTHON=$(command -v python3) || skip "There is no Python to launch a kernel with."
    flags=()
    for option in "$@"; do [[ $option == -* ]] && flags+=("$option"); done
    # The shared temporary folder may hold another user's lock file, which a capture avoids too.
    said=$(TMPDIR=$work "$(setting executable ncu)" "${flags[@]}" --section=SpeedOfLight "$PYTHON" -c '
    import ctypes as c
    cuda, context, module, kernel = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_void_p(), c.c_void_p()
    code = b".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry empty() { ret; }"
    (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0) or cuda.cuCtxSetCurrent(context)
     or cuda.cuModuleLoadData(c.byref(module), code) or cuda.cuModuleGetFunction(c.byref(kernel), module, b"empty")
     or cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None) or cuda.cuCtxSynchronize())' 2>&1)
    [[ $said != *ERR_NVGPUCTRPERM* ]] || fail "The GPU's counters are not permitted to users on this node."
    [[ $said == *Duration* ]] || fail "ncu measured no kernel. $(grep -m 1 -E '==ERROR==|Error' <<<"$said")"
    echo "The GPU's counters are permitted."
  remedy: >-
    ncu needs an NVIDIA GPU. Ask the admins for its counters (NVreg_RestrictProfilingToAdminUsers=0, often as a
    `resources.constraint`), and for a way to pause DCGM, which holds them.
