# What doctor asks at the point where job.sh would start the capture. A file of profilers/ has the same form.
#
#   check     its name in the output
#   run       shell code; see prelude.sh
#   remedy    shown unless it passes
#   outside   true to run it in job.sh's own environment, and neither in the container nor in the sandbox
#
# A question that passes and prints nothing does not apply, and is not shown. Those of one list are asked until one
# fails. The profiler's follow those of `program`.

supervisor:
  - check: profsweep
    outside: true
    run: |
      "$profsweep_python" -I -c 'import ctypes, json, subprocess' 2>&1 && echo "$profsweep_python starts after the set-up."
    remedy: >-
      Jobs start the Python that runs profsweep. Install profsweep on a file system that the nodes mount,
      with a Python that needs no module.

scratch:
  - check: scratch
    outside: true
    run: |
      [[ $scratch_wanted ]] || exit 0
      folder=$("$profsweep_python" -I -c 'import os, sys; print(os.path.expandvars(sys.argv[1]))' "$scratch_wanted")
      problem=warn
      [[ $on_node || ! $for_slurm ]] || problem=skip
      [[ $folder && $folder != *'$'* ]] || $problem "$scratch_wanted holds a variable that is not set here."
      place=$folder
      until [[ -e $place ]]; do place=$(dirname "$place"); done
      trial=$(mktemp -p "$place" 2>/dev/null) && rm "$trial" || $problem "Cannot write in $place."
      "${container[@]}" test -w "$place" || $problem "The container cannot write in $place. Bind it in \`container.args\`."
      free_mb=$(df -Pm "$place" | awk 'END { print $4 }')
      ((free_mb >= 1024)) || $problem "$folder has only $free_mb MB free."
      echo "$folder has room."
    remedy: >-
      Reports are written there first, and a job falls back on its temporary folder. Set `scratch` to a large folder;
      --on-node checks one that only jobs have.

before:
  - check: before
    outside: true
    run: |
      for line in "${before[@]}"; do bash -c "$line" || fail "\`$line\` failed."; done
      [[ ! $before ]] || echo "The commands before a capture succeed."
    remedy: Correct `before`, or remove the site's with `before:` set to null.

after:
  - check: after
    outside: true
    run: |
      for line in "${after[@]}"; do bash -c "$line" || warn "\`$line\` failed."; done
      [[ ! $after ]] || echo "The commands after a capture succeed."
    remedy: Correct `after`, or remove the site's with `after:` set to null.

tasks:
  - check: srun
    outside: true
    run: |
      [[ $start == srun && $own_shape ]] || exit 0
      "${start[@]}" test -d "$work" && echo "${start[*]} works."
    remedy: Check `resources` and `launcher`, and that every node mounts the results folder.

devices:
  - check: gpus
    outside: true
    run: |
      ((gpus)) || exit 0
      found=$(nvidia-smi -L 2>/dev/null | grep -c '^GPU ')
      ((found)) || found=$(rocm-smi --showid 2>/dev/null | grep -o '^GPU\[[0-9]*\]' | sort -u | wc -l)
      ((found >= gpus)) || warn "nvidia-smi or rocm-smi lists $found of the $gpus GPUs that the run asks for."
      echo "$found visible."
    remedy: Check `resources.gpus`, and the partition. Without a GPU the capture times the CPU alone.

program:
  - check: container
    outside: true
    run: |
      [[ $container ]] || exit 0
      command -v "$container" >/dev/null || fail "\`$container\` was not found."
      "${container[@]}" "$container_python" -I -c '
      import os, platform, sys
      if sys.version_info < (3, 8):
          sys.exit("Its Python is " + platform.python_version() + ".")
      print("It starts, with Python", platform.python_version())'
    remedy: >-
      Check `container.image`, add the runtime's module to `modules`, and name a Python 3.8 or later of the image in
      `container.python`.
  - check: sandbox
    run: |
      [[ $sandboxed ]] || warn "It is turned off, so every run changes your files for real."
      [[ $(<"$work/.profsweep-layer/entered") == *true] ]] ||
        warn "It diverts what programs write through the C library. Without Landlock, a static program writes for real."
      echo "It diverts what programs write, and Landlock refuses any write that gets past it."
    remedy: >-
      See docs/sandbox.md. Landlock needs Linux 5.19, and is not used with `capture.fence: false` or where `command` or
      `setup` starts a container.
  - check: command
    run: need_all
    remedy: >-
      The command runs in the study folder, after `modules` and `setup`. Correct `command`, or activate the program's
      environment in `setup`.
  - check: python
    run: |
      [[ $PYTHON ]] || exit 0
      "$PYTHON" -c 'import platform, sys; print("Python " + platform.python_version()); sys.exit(sys.version_info < (3, 8))'
    remedy: Steps are counted inside the program, which takes Python 3.8 or later. Load one in `modules` or `setup`.
