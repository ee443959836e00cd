- check: torch
  run: |
    said=$(package_version torch 2>&1) && echo "$said" && exit
    (($? == 77)) && skip "$said"
    [[ $(setting if_pytorch) ]] && warn "$said Its runs will only be timed."
    fail "$said"
  remedy: >-
    Activate the program's environment in `setup`, or load it in `modules`. For JAX or TensorFlow, use
    profiler `xprof`, and for other programs `nsys` or `none`.
- check: torch options
  run: |
    "$PYTHON" - "$@" <<'CODE'
    import importlib.util, os, sys
    importlib.util.find_spec("torch") or sys.exit()
    path = os.path.join(os.path.dirname(importlib.util.find_spec("torch").origin), "profiler", "profiler.py")
    source = open(path, encoding="utf-8").read() if os.path.exists(path) else ""
    names = [option.partition("=")[0] for option in sys.argv[1:] if not option.startswith("if_pytorch")]
    lacking = [name for name in names + ["prepare_trace"] * bool(names) if name not in source]
    sys.exit("This PyTorch's profiler has no " + ", ".join(lacking) + "." if lacking else print(*sys.argv[1:]))
    CODE
  remedy: Remove the option from the `torch` block, or use a newer PyTorch.
- check: torch on the GPU
  run: |
    [[ $on_node ]] && ((gpus)) || exit 0
    "$PYTHON" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' || warn "PyTorch finds no GPU."
    echo "PyTorch finds a GPU."
  remedy: Install a build of PyTorch for this GPU and its driver. A container may need `--nv` or `--rocm` in its `args`.
