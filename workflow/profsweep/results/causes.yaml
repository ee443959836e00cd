# Strings in a job's output that name a cause. The earliest in the text wins.
#
#   match     regular expressions; a group's text replaces {0} in the cause
#   status    of the run; default failed
#   captured  what the string means where the capture was complete all the same: `fails`, `partial` or `warns`.
#             By default nothing, since programs catch some errors and go on.
#   leaves    a pattern for files under raw/. With it, `captured` counts only where such a file was left.
#   notice    for one that leaves a warning: its id in notices.yaml, which has the cause and the remedy
#   fallback  true for a string that often follows another cause, so it counts only where there is no other
#   symptom   true for what a profiler says whenever a program ends early, so the program's own failure says more

- match: ['(?:CUDA|HIP|XPU) out of memory\. Tried to allocate', 'CUDA error: out of memory', 'CUDA_ERROR_OUT_OF_MEMORY',
          'OOM when allocating tensor', 'RESOURCE_EXHAUSTED: Out of memory', 'CUBLAS_STATUS_ALLOC_FAILED']
  status: out_of_memory
  cause: The GPU ran out of memory.
  remedy: This point is too large for it. Use a smaller batch or model, or `exclude` the point.

- match: ['oom[_-]kill event', 'DefaultCPUAllocator: (?:can.t allocate|not enough) memory', '(?m:^MemoryError)',
          '_ArrayMemoryError: Unable to allocate', 'Exceeded job memory limit', 'exceeded (?:virtual )?memory limit']
  status: out_of_memory
  cause: The host ran out of memory.
  remedy: Raise `resources.mem_gb`, or record fewer steps.

# The warning alone is harmless: it says only that the GPU has no room for the copy.
- match: ['Backing up device memory in system memory(?s:.*?)(?:oom[_-]kill event|bad_?\s?alloc|Failed to save memory)']
  status: out_of_memory
  cause: The host ran out of memory, since Nsight Compute keeps a copy of the GPU's memory there to replay a kernel.
  remedy: Raise `resources.mem_gb` by as much as the program uses on its GPU, or use a smaller batch.

- match: ['profsweep: (.*) is outside the sandbox']
  cause: The program was not started, since the sandbox that protects your files did not reach {0}.
  remedy: >-
    Name the program's container in `container.image`, and do not start it in `command`. If the program has nothing to
    lose, set `capture.divert_checkpoints: false`.

- match: ['profsweep: the container does not see the results folder of (.*)']
  cause: The program was not started, since its container does not see {0}, where the sandbox keeps its changes.
  remedy: >-
    Add the results folder to the container's mounts, under its own path, or choose one that it sees with `-o`.

- match: ["profsweep: the container cannot load the sandbox's library"]
  cause: The program was not started, since its container cannot load the sandbox that protects your files.
  remedy: Use an image with glibc, and a results folder from which programs may be run.

- match: ['Out of memory on tile']
  status: out_of_memory
  cause: The model does not fit the IPU's tile memory.
  remedy: A smaller batch often helps, and under profiler popvision the run's page shows what takes the space.

- match: ['No Poplar SDK at (.*)']
  cause: There is no Poplar SDK at {0}.
  remedy: Set `poplar.sdk` to the SDK's folder, or to its enable script.

- match: ['Failed to acquire \d+ IPU']
  cause: The program could not get its IPUs.
  remedy: Make `resources.ipus` as large as the model needs, and see with gc-monitor whether others hold them.

- match: ['DUE TO TIME LIMIT']
  status: timeout
  cause: The job reached its time limit.
  remedy: Raise `resources.minutes`, or record fewer steps.

- match: ['DUE TO NODE FAILURE']
  cause: A node failed under the job.
  remedy: Run it again.

- match: ['DUE TO PREEMPTION']
  cause: The job was pre-empted.
  remedy: Run it again, or choose a `resources.qos` that is not pre-empted.

- match: ['Invalid account or account/partition combination specified']
  cause: Slurm does not accept this account, or not on this partition.
  remedy: Set `resources.account`; `sacctmgr show associations user=$USER` lists yours.

- match: ['[Ii]nvalid partition (?:name )?specified']
  cause: Slurm has no such partition.
  remedy: Set `resources.partition` to one that `sinfo` lists.

- match: ['Invalid qos specification']
  cause: Slurm does not accept this QOS.
  remedy: Set `resources.qos` to one that your account may use.

- match: ['Requested node configuration is not available', 'Invalid generic resource \(gres\) specification',
          'Memory specification can not be satisfied', 'Invalid feature specification', 'Node count specification invalid',
          'More processors requested than permitted']
  cause: No node of the partition has what the job asks for.
  remedy: Check `resources` (nodes, gpus, gpu_type, cpus, mem_gb, constraint) against `sinfo -o "%P %D %c %m %G %f"`.

- match: ['Job violates accounting/QOS policy', 'Requested time limit is invalid']
  cause: The job is beyond a limit of its account, partition or QOS.
  remedy: Ask for less in `resources`, or queue fewer jobs at a time.

- match: ['\b(?:module|ml): (?:command )?not found']
  cause: The `module` command is not set up in batch jobs.
  remedy: Name the site's module initialisation script in its recipe.

- match: ['The following module\(s\) are unknown:?\s*("[^\n]*")?', 'Unable to locate a modulefile for\s*(''[^\n'']*'')?']
  cause: The module {0} does not exist.
  remedy: Correct `modules`; `module spider NAME` or `module avail` shows the names and versions.

- match: ['exist\s+but\s+cannot\s+be\s+loaded\s+as\s+requested:?\s*("[^\n]*")?']
  cause: The module {0} needs another module to be loaded first.
  remedy: '`module spider NAME` shows which; put it earlier in `modules`.'

- match: ['ModuleNotFoundError: No module named (''[^\n'']*'')', '(?m:^\S*python[\d.]*: No module named (\S+))']
  # Libraries print this for optional imports that they survive.
  fallback: true
  cause: Python cannot import the module {0}.
  remedy: Activate the program's environment in `setup`, or load it in `modules`.

- match: ['Watchdog caught collective operation timeout', 'Timed out waiting \d+ms for (?:send|recv) operation']
  fallback: true
  cause: A collective timed out, because a rank stalled or died.
  remedy: Look in job.log for the rank whose output stops first.

- match: ['EADDRINUSE', 'Address already in use']
  cause: The port for the ranks' rendezvous is in use.
  remedy: Remove any fixed port from the command and `env`, so that each job gets a free one in MASTER_PORT.

- match: ['No space left on device', 'Disk quota exceeded']
  cause: A disk or quota is full.
  remedy: Free some space, or give the site a larger scratch folder.

- match: ['CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED']
  captured: fails
  cause: The program starts a profiler of its own, and a process can have only one.
  remedy: Turn it off, or use profiler `torch` with `torch.collect` set to a pattern that matches its traces.

# After any failure of CUPTI, PyTorch adds "If you see CUPTI_ERROR_INSUFFICIENT_PRIVILEGES".
- match: ['ERR_NVGPUCTRPERM', '(?<!If you see )CUPTI_ERROR_INSUFFICIENT_PRIVILEGES']
  captured: warns
  notice: counters_restricted

- match: ['==ERROR== .*driver resource was unavailable']
  cause: Another tool holds the GPU's hardware counters.
  remedy: Ask the admins how to pause DCGM for a job, as with `dcgmi profile --pause` in `before`.

- match: ['==ERROR== .*(?:Failed to (?:open|create|open/create) lock file|InterprocessLockFailed)']
  cause: Nsight Compute cannot open its lock file in the temporary folder, where another user's may lie.
  remedy: Set TMPDIR in `env` to a folder of your own, and not in the command.

- match: ['==ERROR== .*(?:failed to connect to the CUDA driver|[dD]river is not compatible)']
  cause: Nsight Compute found no NVIDIA driver that it can use.
  remedy: Run on a node with an NVIDIA GPU, with an Nsight Compute that is no newer than its driver.

- match: ['(?:RuntimeError: )?Profile has already been started', 'Another profiler is running']
  cause: The program starts a profiler of its own, and only one can run.
  remedy: Turn that off, or give the trace that it writes to `profsweep analyze`.

- match: ['CUPTI initialization failed', 'CUDA injection initialization failed']
  captured: warns
  notice: profiler_not_attached

- match: ['Already under profiling']
  captured: warns
  notice: counters_held_by_dcgm

- match: ['Exceeded max GPU buffer count']
  captured: partial
  notice: profiler_buffers_full

- match: ['The importer binary and its dependencies were not found']
  captured: warns
  notice: nsys_without_importer

- match: ['Wrong event order has been detected']
  captured: warns
  notice: nsys_importer_bug

# It may have done so only at a first start, after which it was started again.
- match: ['Connection to Agent lost']
  captured: fails
  leaves: '*.qdstrm'
  fallback: true
  cause: nsys has crashed in its own background process.
  remedy: Run the study again. If it recurs, load a newer Nsight Systems.

- match: ['Report was created in Nsight Systems version']
  cause: This nsys is older than the one that wrote the report.
  remedy: Export with the version that captured it, or a newer one.

- match: ['Section Table Reference magic number mismatch']
  cause: The nsys report is cut short.
  remedy: Copy it or capture it again.

- match: ['Cannot find bucket for a bucket index', 'Unknown runtime API function index', 'TargetProfilingFailed',
          'Installed CUDA driver version .* is not supported']
  captured: warns
  notice: nsys_older_than_driver

- match: ['(?m:^(?:unrecognised option|Illegal --[\w-]+ argument:?) (''[^\n'']*''))']
  cause: This version of nsys does not accept {0}.
  remedy: Remove it from the `nsys` block, or load a newer Nsight Systems.

- match: ['No reports were generated']
  fallback: true
  symptom: true
  cause: nsys never started collecting, so it wrote no report.
  remedy: Check that the program reaches its window, and set `steps.marker` if it has no optimizer.

# Harmless after a complete capture: the analysis splits the iterations again.
- match: ['Unable to split profile into training iterations']
  fallback: true
  symptom: true
  cause: DLProf found no key node, so it cannot tell the iterations apart.
  remedy: Set `analysis.key_node` to an operation that runs once in each step.
