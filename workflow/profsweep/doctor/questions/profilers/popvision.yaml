- check: poplar
  run: |
    # A login node may lack an SDK that the IPUs' hosts have.
    problem=fail
    [[ $on_node || ! $for_slurm ]] || problem=warn
    command -v popc >/dev/null || $problem "The Poplar SDK is not enabled."
    popc --version | head -n 1
    "${PYTHON:-python3}" -c '
    import json, os, sys
    for name in ("POPLAR_ENGINE_OPTIONS", "PVTI_OPTIONS"):
        try:
            {**json.loads(os.environ.get(name, "").strip() or "{}")}
        except (ValueError, TypeError):
            sys.exit(name + " is not a JSON object.")'
  remedy: Set `poplar.sdk` to the SDK's folder, or add its module to `modules`. Options go in `env`, as JSON.
- check: pva
  run: |
    for python in $(setting python "$PYTHON python3 python"); do
      "$python" -c 'import pva' 2>/dev/null && echo "$python can read the profile." && exit
    done
    warn "No Python here can import pva, so the runs would keep their profiles but give no IPU tables."
  remedy: Enable the SDK, and name a Python of the version that it was built for in `popvision.python`.
- check: ipus
  run: |
    [[ $(setting check_ipus true) == true ]] || exit 0
    [[ $on_node || ! $for_slurm ]] || skip "Only a job has IPUs. --on-node looks for them."
    # A row of the device table has a serial number, and one of the process table has none.
    found=$(gc-monitor 2>/dev/null | grep -Ec '^\|[^|]*\| *[0-9]+\.[0-9]+\.[0-9]+ *\|')
    ((found >= $(setting ipus 1))) || warn "gc-monitor lists $found of the $(setting ipus 1) IPUs that the run asks for."
    echo "$found visible."
  remedy: Check `resources.ipus`, IPUOF_VIPU_API_HOST and IPUOF_VIPU_API_PARTITION_ID.
