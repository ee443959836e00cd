# The one definition of every column. The CSV readers, the terminal, the report and docs/columns.md come from here.
#
# A table has `row`, which says what each of its rows is. A group of columns that tables share has `title` instead, and
# `+group:` puts it in. A name is defined where it first stands. Later it stands alone, or with what differs there.
#
#   type      number (the default), integer, boolean or text. Text stays text, however like a number it looks
#   unit      as the report shows it
#   label     its heading in the report
#   meaning   its definition
#   devices   for a figure of each device: how those of a run combine. sum, max, or mean over the devices that did work
#   always    it is in summary.csv even if no run has it
#   averaged  false for a number that points.csv leaves out, since a mean over repeats says nothing
#   terminal  its place and heading in the terminal's table, and perhaps a format. A narrow terminal loses the last

setting:
  title: What ran
  columns:
    profiler: {type: text, label: Profiler, meaning: "The profiler. Runs under none are only timed, so their speed is the truest."}
    label: {type: text, label: Label, meaning: The --label under which the run was made.}
    param.*: {type: text, label: Parameter, meaning: "A swept parameter, as typed."}
    ranks: {type: integer, label: Ranks, meaning: The processes of the job.}
    gpu_name: {type: text, label: GPU, meaning: The GPU's model.}

step_figures:
  title: Step figures
  columns:
    steps: {type: integer, label: Steps, always: true, terminal: [1, steps],
      meaning: "The selected steps, which the figures cover."}
    step_ms: {unit: ms, label: Median step, always: true,
      meaning: "The median step, data loading and GPU work included, on its slowest rank."}
    step_ms_mean: {unit: ms, label: Mean step, always: true, terminal: [2, mean step ms],
      meaning: "The mean step on the slowest rank. A long run and the ranking follow it."}
    step_ms_max: {unit: ms, label: Longest step, always: true, meaning: The longest of the selected steps.}
    samples_per_s: {label: Samples/s, always: true, terminal: [3, samples/s],
      meaning: The whole job's samples over the steps' elapsed time.}
    overhead_pct: {unit: "%", label: Profiler overhead, always: true, terminal: [8, overhead %, "+.1f"],
      meaning: Mean step time against that of like steps in the same setting's runs under profiler none.}
    timing_source: {type: text, label: Timed by, always: true,
      meaning: "The clock that timed the steps: trace, device_events or host."}

job_figures:
  title: The whole job
  columns:
    steady: {type: boolean, label: Steady, always: true,
      meaning: "Whether compilation was over, step times level, and no batches left from warm-up. Needs eight steps."}
    mean_error_pct: {unit: "%", label: Error of the mean, always: true,
      meaning: "Half the mean step's 95% interval, from this run alone: its scatter, stalls, drift and neighbours."}
    cpu_wait_pct: {unit: "%", label: Waiting for a core, always: true,
      meaning: "Share of the window in which a process of the worst-off rank was ready to run, and had no core."}
    neighbours_pct: {unit: "%", label: Lost to neighbours, always: true,
      meaning: "Share of the window in which a process waited for a core that another job had."}
    cpu_throttled_pct: {unit: "%", label: Held to its quota, always: true,
      meaning: "Of the periods of its cgroup's CPU quota, the share in which the job used it up. Empty without a quota."}
    steps_pct: {unit: "%", label: Share of the steps, always: true,
      meaning: "Of the whole training, as far as it was seen. Without a known length, the start-up has no share."}
    samples_per_step: {label: Samples a step, always: true,
      meaning: "Over the whole job: as given, or else as read from the batches."}
    startup_s: {unit: s, label: Start-up, always: true,
      meaning: "From the start of the job script to the first step."}
    warmup_s: {unit: s, label: Warm-up, always: true,
      meaning: "What the steps before the window took beyond as many mean steps. Queued batches can make it negative."}
    validation_s: {unit: s, label: Validation, always: true,
      meaning: "The length of a usual validation, if any was seen. One that was cut short is projected to its end."}
    checkpoint_s: {unit: s, label: Checkpoint, always: true, meaning: "The mean time to save a checkpoint, if any was seen."}
    checkpoint_file_system: {type: text, label: Checkpoint timed on,
      meaning: "The file system on which the sandbox had the checkpoints written: that of the results folder."}
    diverted_files: {type: integer, label: Files diverted, averaged: false,
      meaning: "The files that the job would have created, changed, renamed or deleted. writes.csv lists them."}
    epoch_steps: {label: Steps an epoch, always: true, meaning: "From the loader's length, or as the trainer says."}
    epoch_s: {unit: s, label: Epoch, always: true, terminal: [6.5, epoch s],
      meaning: "One after the first: projected from the loader's length, with its start, its validations and its checkpoints."}
    epoch_low_s: {unit: s, label: Epoch from, always: true, meaning: The lower end of an epoch's 95% interval.}
    epoch_high_s: {unit: s, label: Epoch to, always: true, meaning: "The upper end of an epoch's 95% interval, for what was seen."}
    first_epoch_s: {unit: s, label: First epoch, always: true,
      meaning: "The first epoch, where it has its own pace, as when its samples are not yet cached."}
    epoch_gpu_hours: {label: GPU-hours an epoch, always: true, meaning: An epoch's time on all the GPUs that the job holds.}
    total_steps: {type: integer, label: Steps in all, always: true,
      meaning: "Of the whole training: from `total`, from the trainer's limits, or as many as a program made that ended."}
    total_epochs: {label: Epochs in all, always: true, meaning: The length of the whole training in epochs.}
    total_s: {unit: s, label: Whole training, always: true,
      meaning: "From the job's start to the end of its last step or pause. Only runs under profiler none have it."}
    total_low_s: {unit: s, label: Whole training from, always: true, meaning: The lower end of the whole training's 95% interval.}
    total_high_s: {unit: s, label: Whole training to, always: true,
      meaning: "The upper end of the whole training's 95% interval, for what was seen."}
    at_least: {type: boolean, label: Lower bound, always: true,
      meaning: "Something could not be seen, so of an epoch and of the whole training only the lower ends are sure."}
    node_hours: {label: Node-hours, always: true, meaning: The whole training's time on all its nodes.}
    request_minutes: {type: integer, label: Minutes to ask for, always: true,
      meaning: "For `--time`: 15% above the estimate and 5% above the interval, but no more than Slurm allows."}
    request_jobs: {type: integer, label: Jobs, always: true, meaning: The jobs of that length that the training takes.}
    job_host_memory_mb: {unit: MB, label: Host memory of a node, always: true,
      meaning: "The measured peak of all ranks on the fullest node, start-up and validation included. Shared pages count once."}
    total_host_memory_mb: {unit: MB, label: Host memory needed, always: true,
      meaning: "The fullest node's peak, with any growth projected over the whole training."}
    request_mem_gb: {unit: GB, label: Memory to ask for, always: true,
      meaning: "For `--mem`: 20% above the host memory needed, and room for a launcher and for data that the page cache should hold."}

device_figures:
  title: Device figures
  columns:
    window_ms: {unit: ms, label: Window, devices: max, always: true,
      meaning: "The time that the figures cover."}
    kernels: {type: integer, label: Kernels, devices: sum, always: true, meaning: "Kernel launches, communication included."}
    kernel_ms: {unit: ms, label: Kernel time, devices: sum, always: true, terminal: [12, kernel ms],
      meaning: "The kernels' summed duration, communication included."}
    compute_pct: {unit: "%", label: Compute, devices: mean, always: true,
      meaning: Share of the window in which a non-communication kernel or a CUDA graph runs.}
    exposed_comm_pct: {unit: "%", label: Exposed communication, devices: mean, always: true,
      meaning: Share of the window in which communication runs and compute does not.}
    exposed_copy_pct: {unit: "%", label: Exposed copies, devices: mean, always: true,
      meaning: Share of the window in which only a copy or a memset runs.}
    idle_pct: {unit: "%", label: Idle, devices: mean, always: true,
      meaning: "Share of the window in which nothing runs on the GPU."}
    gpu_util_pct: {unit: "%", label: GPU utilisation, devices: mean, always: true, terminal: [4, GPU %],
      meaning: "Share of the window in which any kernel or graph runs, even one that only moves data or waits."}
    useful_gpu_pct: {unit: "%", label: Useful GPU time, devices: mean, always: true,
      meaning: "Share of the window spent computing, without kernels that only move data, such as casts."}
    comm_overlap_pct: {unit: "%", label: Communication hidden, devices: mean, always: true,
      meaning: Share of communication time that runs under compute.}
    copy_overlap_pct: {unit: "%", label: Copies hidden, devices: mean, always: true,
      meaning: Share of copy time that runs under compute.}
    tensor_core_pct: {unit: "%", label: On tensor cores, devices: mean, always: true, terminal: [9, tensor core %],
      meaning: "Share of compute-kernel time on tensor or matrix cores, judged from a kernel's name unless it was measured."}
    tensor_core_unknown_pct: {unit: "%", label: Tensor cores unknown, devices: mean, always: true,
      meaning: Share of compute-kernel time in kernels whose names do not tell.}
    tensor_core_efficiency_pct: {unit: "%", label: Tensor-core efficiency, devices: mean, always: true,
      meaning: Tensor-core kernel time over the GPU time of the operators that could use them.}
    occupancy_pct: {unit: "%", label: Occupancy, devices: mean, always: true, terminal: [11, occupancy %],
      meaning: "Resident threads as a share of the most possible, estimated from launch shapes and weighted by duration."}
    sm_efficiency_pct: {unit: "%", label: SM efficiency, devices: mean, always: true,
      meaning: "Share of the multiprocessors that have a block to run, averaged over the window."}
    shared_memory_pct: {unit: "%", label: Using shared memory, devices: mean, always: true,
      meaning: Share of compute-kernel time in kernels that use shared memory.}
    data_wait_pct: {unit: "%", label: Waiting for data, devices: mean, always: true, terminal: [7, data wait %],
      meaning: "Share of the window that the GPU idles for a batch. Without a GPU trace, the wait itself."}
    idle_sync_pct: {unit: "%", label: Host synchronisation, devices: mean,
      meaning: Share of the window that the GPU idles after the host waited for it.}
    idle_launch_pct: {unit: "%", label: Waiting for launches, devices: mean,
      meaning: Share of the window that the GPU idles for the next launch.}
    idle_other_pct: {unit: "%", label: Other idle, devices: mean,
      meaning: Share of the window that the GPU idles for other causes.}
    idle_stall_pct: {unit: "%", label: Long host gaps, devices: mean,
      meaning: "The part of waiting for launches that is in gaps of over 5 ms."}
    graph_pct: {unit: "%", label: In CUDA graphs, devices: mean,
      meaning: Share of the window inside CUDA graphs that list no kernels.}
    compute_kernel_ms: {unit: ms, label: Compute kernels, devices: sum,
      meaning: "The kernels' summed duration, without communication."}
    tensor_core_ms: {unit: ms, label: On tensor cores, devices: sum, meaning: Time in kernels that use tensor cores.}
    memory_kernel_ms: {unit: ms, label: Moving data, devices: sum, meaning: Time in compute kernels that only move data.}
    comm_kernel_ms: {unit: ms, label: Communication kernels, devices: sum, meaning: Time in communication kernels.}
    copy_ms: {unit: ms, label: Copies, devices: sum, meaning: The summed duration of copies and memsets.}
    peak_memory_mb: {unit: MB, label: Peak memory, devices: max, always: true, terminal: [10, memory MB],
      meaning: "The most device memory held in tensors in the window. JAX, TensorFlow and captures of 0.1.0 give the
        whole process's. On IPUs, the memory of the fullest one."}
    reserved_memory_mb: {unit: MB, label: Reserved memory, devices: max, always: true,
      meaning: The most device memory held by the allocator.}

run_figures:
  title: Other figures of a run
  columns:
    gpus: {type: integer, label: GPUs, meaning: The devices that did work.}
    gflop_per_step: {label: GFLOP a step, always: true,
      meaning: "Of one rank, in products, convolutions and attention. Empty if some of those cannot be counted."}
    tflops: {label: TFLOP/s, always: true, meaning: One rank's matrix arithmetic over the steps' elapsed time.}
    mfu_pct: {unit: "%", label: MFU, always: true, terminal: [4.5, MFU %],
      meaning: "Model FLOPs utilisation: the time that the arithmetic would take at the GPU's dense peak for each precision, over the elapsed time."}
    gpu_memory_mb: {unit: MB, label: GPU memory, meaning: "The device's capacity. For a run, the smallest."}
    process_peak_memory_mb: {unit: MB, label: Peak memory since the start,
      meaning: "The most device memory held in tensors since the program started."}
    straggler_rank: {type: integer, label: Straggler, averaged: false,
      meaning: "The rank that waits least in matched collectives: the others wait for it."}
    comm_wait_pct: {unit: "%", label: Waiting for the last rank,
      meaning: Share of the time in matched collectives that only waits for the last rank to arrive.}
    comm_wait_ms: {unit: ms, label: Wait for the last rank, meaning: A rank's mean wait in matched collectives over the window.}
    measured_kernel_pct: {unit: "%", label: Measured kernels,
      meaning: Share of the trace's compute-kernel time in kernels that Nsight Compute measured.}
    achieved_occupancy_pct: {unit: "%", label: Occupancy (measured),
      meaning: "Measured by Nsight Compute: resident warps as a share of the most possible. For a run, over the measured kernels, by their time."}
    tensor_active_pct: {unit: "%", label: Tensor active (measured),
      meaning: "Measured by Nsight Compute: share of cycles in which the tensor pipes were active."}
    shared_pipe_pct: {unit: "%", label: Shared memory (measured),
      meaning: "Measured by Nsight Compute: traffic to shared memory as a share of its peak."}
    counter_tensor_active_pct: {unit: "%", label: Tensor active (counter),
      meaning: "Sampled share of the window's cycles with the tensor pipes active."}
    counter_sm_active_pct: {unit: "%", label: SM active (counter),
      meaning: "Sampled share of the window's cycles in which a multiprocessor had a warp."}
    counter_warps_in_flight_pct: {unit: "%", label: Warps in flight (counter),
      meaning: "Sampled resident warps as a share of the most possible, idle time included."}
    energy_j_per_step: {unit: J, label: Energy a step, meaning: "Sampled power of all the job's GPUs, times the step's length."}
    power_w: {unit: W, label: GPU power, meaning: "Sampled power draw of one GPU. For a run, the mean."}
    temperature_c: {unit: °C, label: GPU temperature, meaning: "Sampled from the GPU. For a run, the highest."}
    sampled_gpu_util_pct: {unit: "%", label: Sampled GPU utilisation,
      meaning: "What nvidia-smi would show: the share of time in which a kernel runs."}
    sampled_gpu_memory_mb: {unit: MB, label: Sampled GPU memory,
      meaning: "The most that nvidia-smi would show, the CUDA context included."}
    gpu_throttled_pct: {unit: "%", label: GPU throttled,
      meaning: "Share of the samples in which heat or a power fault lowered the clocks, on the worst-off GPU. Needs NVML."}
    gpu_other_processes: {label: Others on the GPU,
      meaning: "The most processes of other jobs that computed on one of the GPUs. Needs NVML."}
    host_cpu_pct: {unit: "%", label: Host CPU, meaning: "A rank with its loader workers, on average. 100% is one core."}
    host_memory_mb: {unit: MB, label: Host memory,
      meaning: "A rank with its loader workers, counting shared pages once. For a run, the largest rank in the window."}

dlprof_figures_of_run:
  title: DLProf's figures
  columns:
    dlprof_iterations: {type: text, label: DLProf's range,
      meaning: "What DLProf's own figures cover. It chose this as it aggregated, and a later key node or range does not change it."}
    dlprof_step_ms_mean: {unit: ms, label: DLProf's mean iteration, meaning: "Between the ends of its key node, on the slowest rank."}
    dlprof_gpu_util_pct: {unit: "%", label: DLProf's GPU utilisation, meaning: "Averaged over every GPU that it saw, used or not."}
    dlprof_tensor_core_efficiency_pct: {unit: "%", label: DLProf's tensor-core efficiency,
      meaning: "Its Tensor Core Kernel Utilization: the share of eligible operators' GPU time on tensor cores."}

ipu_figures:
  title: IPU figures
  columns:
    ipus: {type: integer, label: IPUs, meaning: The IPUs that the profiled engine was compiled for.}
    ipu_replicas: {type: integer, label: Replicas, meaning: Copies of the model that run side by side.}
    tile_memory_pct: {unit: "%", label: Tile memory used, terminal: [6, tile memory %],
      meaning: "The fullest tile's need over its capacity. Above 100% the model does not fit, however empty the other tiles are."}
    tile_memory_kb: {unit: KB, label: Tile capacity, meaning: The memory of one tile.}
    tile_peak_kb: {unit: KB, label: Fullest tile, meaning: "The most memory that any tile needs, gaps included."}
    tile_always_live_kb: {unit: KB, label: Always live on it,
      meaning: "The part of the fullest tile that is never free: code, weights and optimizer state."}
    tile_headroom_kb: {unit: KB, label: Headroom, meaning: What is left on the fullest tile. Negative when the model does not fit.}
    tile_mean_kb: {unit: KB, label: Mean tile, meaning: The mean need of all tiles.}
    tile_memory_imbalance_pct: {unit: "%", label: Memory imbalance, meaning: How far the fullest tile is above the mean one.}
    tiles_out_of_memory: {type: integer, label: Tiles out of memory, meaning: Tiles that need more than they have.}
    ipu_cycles: {label: Cycles, meaning: "Of the mean tile in one run of the main program. For a run, on the IPU that has most."}
    ipu_compute_pct: {unit: "%", label: IPU compute, terminal: [5, IPU compute %],
      meaning: Share of the tiles' cycles in which they compute.}
    ipu_exchange_pct: {unit: "%", label: Exchange,
      meaning: "Share of the tiles' cycles in which they exchange data, within an IPU or between IPUs."}
    ipu_sync_pct: {unit: "%", label: Sync, meaning: Share of the tiles' cycles in which they wait for each other.}
    ipu_host_io_pct: {unit: "%", label: Host I/O,
      meaning: "Share of the tiles' cycles in streams to and from the host, waiting for it included."}
    ipu_other_pct: {unit: "%", label: Other steps,
      meaning: Share of the tiles' cycles in steps of any other type. The five shares add up to 100.}
    tile_balance_pct: {unit: "%", label: Tile balance, meaning: "In compute sets, the mean tile's cycles over the slowest tile's."}
    tile_wait_pct: {unit: "%", label: Lost between tiles,
      meaning: Share of all cycles in which tiles wait for the slowest tile of a compute set.}
    ipu_wait_pct: {unit: "%", label: Lost between IPUs, meaning: Share of all cycles by which IPUs compute less than the busiest one.}
    ipu_latency_ms_mean: {unit: ms, label: Mean batch latency,
      meaning: "One call of the main program, over the few runs in the profile. Those are the first, so they include warm-up."}
    ipu_latency_ms_max: {unit: ms, label: Longest batch latency, meaning: The longest call of the main program in the profile.}
    ipu_samples_per_s: {label: Samples/s in the profile, meaning: samples_per_step over the mean batch latency.}
    ipus_attached: {type: integer, label: IPUs attached, meaning: The most IPUs that gc-monitor saw the program hold.}
    ipu_temperature_c: {unit: °C, label: IPU temperature, meaning: The highest that gc-monitor saw while the program held IPUs.}
    ipu_board_power_w: {unit: W, label: Board power,
      meaning: "Mean power of the boards that hold the program's IPUs, while it holds them. A board feeds several IPUs, which may not all be yours."}

# The study's tables

summary:
  row: run of the study
  columns:
    run: {type: text, label: Run, meaning: "One job: a setting, under one profiler, in one repeat."}
    point: {type: text, label: Point, meaning: "The setting's name, for every repeat and profiler."}
    repeat: {type: integer, label: Repeat, meaning: Which repeat it is.}
    status: {type: text, label: Status,
      meaning: "ok, partial (too few steps, but a result), failed, out_of_memory, timeout or pending."}
    +setting:
    host: {type: text, label: Host, meaning: The machine that it ran on.}
    +step_figures:
    +device_figures:
    +job_figures:
    +run_figures:
    +dlprof_figures_of_run:
    +ipu_figures:
    finding: {type: text, label: First finding, meaning: The fix that could save the most.}
    finding_saving_pct: {unit: "%", label: Finding saving, meaning: What the first finding could save.}
    warnings: {type: text, label: Warnings, meaning: What to beware of in the figures.}
    error: {type: text, label: Cause, meaning: "Why the run failed, and what to do about it."}

points:
  row: >-
    setting and profiler of the study. A figure is the mean over the good repeats, harmonic for `samples_per_s`.
    Figures that are text are left out, and so is `straggler_rank`
  columns:
    point:
    +setting:
    repeats: {type: integer, label: Repeats, meaning: The runs that gave a result.}
    failed: {type: integer, label: Failed, meaning: The runs that failed.}
    place: {type: integer, label: Place, meaning: 1 for the fastest under its profiler and its compare_within values.}
    +step_figures:
    step_ms_std: {unit: ms, label: Step time's deviation, meaning: The median step's standard deviation over the repeats.}
    step_ms_low: {unit: ms, label: Lowest step time, meaning: The lowest of several repeats.}
    step_ms_high: {unit: ms, label: Highest step time, meaning: The highest of several repeats.}
    samples_per_s_std: {label: Deviation of samples/s, meaning: Throughput's standard deviation over the repeats.}
    samples_per_s_low: {label: Lowest samples/s, meaning: The lowest of several repeats.}
    samples_per_s_high: {label: Highest samples/s, meaning: The highest of several repeats.}
    +device_figures:
    +job_figures:
    +run_figures:
    +dlprof_figures_of_run:
    +ipu_figures:
    scaling_efficiency_pct: {unit: "%", label: Scaling efficiency,
      meaning: "Throughput per device, against the smallest job with the same other settings. Needs the samples in a step."}
    finding: {meaning: The finding that most of the repeats put first.}
    finding_saving_pct:

# What `profsweep scale` adds

scaling:
  row: size of `profsweep scale`. A figure is the mean over its repeats
  columns:
    nodes: {type: integer, label: Nodes, meaning: The job's nodes.}
    ranks:
    kind: {type: text, label: Scaling,
      meaning: "strong if the ranks share a fixed batch, weak if each brings its own, and empty if neither is so."}
    samples_per_s:
    speedup: {label: "Speed-up, ×", meaning: Throughput against that of the smallest size with a result.}
    efficiency_pct: {unit: "%", label: Efficiency, meaning: Throughput for each rank against that of the smallest size with a result.}
    total_s:
    node_hours:
    recommended: {type: boolean, label: Recommended, meaning: It is the largest size with 75% efficiency.}
    at_least:
    communication_pct: {unit: "%", label: Lost to communication,
      meaning: "Points of efficiency lost to collectives, once every rank has arrived."}
    waiting_pct: {unit: "%", label: Lost to the slowest rank, meaning: Points of efficiency lost in waiting for the last rank to arrive.}
    data_pct: {unit: "%", label: Lost to data, meaning: Points of efficiency lost in waiting for batches.}
    other_pct: {unit: "%", label: Lost otherwise,
      meaning: "Points of efficiency lost to anything else, such as work that every rank repeats. The four losses add up to 100 less the efficiency."}
    samples_per_step:
    step_ms_mean:
    mean_error_pct:
    run: {meaning: Its first run.}
    error: {meaning: Why it has no figures.}

# What `profsweep tune` adds

tuning:
  row: trial of `profsweep tune`, then for each remedy that was not tried, and last for the proof
  columns:
    remedies: {type: text, label: Remedies,
      meaning: "All that the trial changed, as in loader_workers=8 tf32=true."}
    verdict: {type: text, label: Verdict,
      meaning: "kept, no_gain, changed_training, failed or not_applicable, against the best setting before it; advice if it may help, but is not known to be safe or has no edit. The proof's is confirmed if fresh runs bore the gain out."}
    speedup: {meaning: "Of the whole training, against the unchanged program. Only the proof's is free of selection."}
    speedup_low: {label: Speed-up from, meaning: The lower end of the speed-up's 95% interval.}
    speedup_high: {label: Speed-up to, meaning: The upper end of the speed-up's 95% interval.}
    reason: {type: text, label: Reason, meaning: What the verdict rests on.}
    added_start_s: {unit: s, label: Added start-up,
      meaning: "Start-up and warm-up with cold caches, beyond the best setting before it; for the proof, beyond the unchanged program."}
    added_gpu_mb: {unit: MB, label: Added GPU memory, meaning: "What the change adds to the peak in tensors."}
    added_host_mb: {unit: MB, label: Added host memory,
      meaning: "What the change adds to the memory of rank 0 and its workers, counting shared pages once."}
    run: {meaning: Its first run.}

tuning_edits:
  row: edit that would make a confirmed gain permanent
  columns:
    file: {type: text, label: File, meaning: "The user's file. Empty for a value of the sweep, or a flag that stands in no file."}
    line: {type: integer, label: Line, meaning: The line in that file.}
    edit: {type: text, label: Edit, meaning: What to write there.}
    remedies: {meaning: The remedies that the edit stands for.}
    speedup: {meaning: "The edit's part of the confirmed speed-up. The parts multiply to that, in the proportions that the search saw."}
    added_start_s: {meaning: "The edit's part of the start-up and warm-up that the proof found added. The parts add up to that."}
    payback_steps: {type: integer, label: Pays back after steps, meaning: "The steps that save as much as the added start-up, where that is over 2 s."}
    added_gpu_mb:
    added_host_mb:

# Each run's tables

devices:
  row: rank and device. DLProf's view "GPUs"
  columns:
    rank: {type: integer, label: Rank, meaning: "The process, counted from 0."}
    device: {type: integer, label: Device, meaning: The GPU's number in its process.}
    gpu_name:
    compute_capability: {label: Compute capability, meaning: "NVIDIA's generation of the GPU, such as 8.0."}
    sm_count: {type: integer, label: SM count, meaning: The GPU's multiprocessors.}
    gpu_memory_mb:
    +device_figures:

device_steps:
  row: rank, device and step
  columns:
    rank:
    device:
    step: {type: integer, label: Step, meaning: "The step, counted from 0."}
    selected: {type: boolean, label: Selected, meaning: Whether the step counts towards the figures.}
    step_ms: {label: Step time, meaning: The step's length on this rank.}
    +device_figures:

steps:
  row: step, as on its slowest rank. DLProf's view "Iterations"
  columns:
    step:
    marker: {type: text, label: Marker, meaning: The range whose end is the step's.}
    selected:
    note: {type: text, label: Note, meaning: Why the step is not selected.}
    rank: {meaning: The rank on which it took longest.}
    start_ms: {unit: ms, label: Start, meaning: When it began.}
    step_ms: {label: Step time, meaning: "Its length, data loading and GPU work included."}
    tensor_core_ms: {meaning: A kernel runs that uses tensor cores.}
    other_gpu_ms: {unit: ms, label: Other GPU work, meaning: "The GPU works, but not on tensor cores."}
    non_gpu_ms: {unit: ms, label: Non-GPU time, meaning: "DLProf's name for the GPU's idle time."}
    compute_ms: {unit: ms, label: Compute, meaning: A non-communication kernel or a CUDA graph runs.}
    exposed_comm_ms: {unit: ms, label: Exposed communication, meaning: Communication runs and compute does not.}
    exposed_copy_ms: {unit: ms, label: Exposed copies, meaning: Only a copy or a memset runs.}
    idle_ms: {unit: ms, label: GPU idle, meaning: Time in which nothing runs on the GPU.}
    data_wait_ms: {unit: ms, label: Waiting for data,
      meaning: "The GPU idles while its process waits for a batch. Without a GPU trace, the wait itself."}
    idle_sync_ms: {unit: ms, label: Host synchronisation, meaning: The GPU idles because the host stopped to wait for it.}
    idle_launch_ms: {unit: ms, label: Waiting for launches, meaning: The GPU idles because the host has not yet launched the next kernel.}
    idle_other_ms: {unit: ms, label: Other idle, meaning: The GPU idles for none of the other causes.}
    paused_ms: {unit: ms, label: Paused, meaning: "Validation and checkpoints, which are taken out of the step."}
    kernels:
    kernel_ms:
    forward_ms: {unit: ms, label: Forward, meaning: Host time in the forward pass.}
    backward_ms: {unit: ms, label: Backward, meaning: Host time in the backward pass.}
    optimizer_ms: {unit: ms, label: Optimizer, meaning: Host time in the optimizer's update.}

kernels:
  row: kernel name. DLProf's view "Kernels"
  columns:
    name: {type: text, label: Name, meaning: Its name.}
    calls: {type: integer, label: Calls, meaning: "How often it ran in the window, over all ranks."}
    total_ms: {unit: ms, label: Total, meaning: Summed duration in the window.}
    share_pct: {unit: "%", label: Share, meaning: Its share of all that the table lists.}
    mean_us: {unit: µs, label: Mean, meaning: The mean call.}
    median_us: {unit: µs, label: Median, meaning: The median call.}
    min_us: {unit: µs, label: Min, meaning: The shortest call.}
    max_us: {unit: µs, label: Max, meaning: The longest call.}
    id: {type: integer, label: Id, meaning: What other tables call it.}
    short_name: {type: text, label: Short name, meaning: The kernel's name without its namespaces and arguments.}
    family: {type: text, label: Family, meaning: "What the kernel does, judged from its name."}
    tensor_cores: {type: text, label: Tensor cores,
      meaning: "For a kernel, whether it uses them. For an operator: using them, eligible but not using them, or ineligible."}
    precision: {type: text, label: Precision, meaning: "The kernel's number format, judged from its name."}
    rule: {type: text, label: Rule, meaning: "What decided its family and tensor-core use: a rule, or `measured` for a counter."}
    occupancy_pct:
    limiter: {type: text, label: Limiter, meaning: What caps the kernel's occupancy.}
    blocks: {type: integer, label: Blocks, meaning: "In the grid, of the launch shape that took most time."}
    threads: {type: integer, label: Threads, meaning: "In each block, of the launch shape that took most time."}
    registers: {type: integer, label: Registers, meaning: "Of each thread, in the launch shape that took most time."}
    shared_bytes: {type: integer, label: Shared bytes, meaning: "Shared memory of each block, in the launch shape that took most time."}
    sm_pct: {unit: "%", label: SM busy (measured),
      meaning: "Measured by Nsight Compute: the busiest part of the multiprocessors, as a share of its peak."}
    memory_pct: {unit: "%", label: Memory busy (measured),
      meaning: "Measured by Nsight Compute: the busiest part of the caches and memory, as a share of its peak."}
    achieved_occupancy_pct:
    tensor_active_pct:
    l1_hit_pct: {unit: "%", label: L1 hits (measured), meaning: Share of the accesses that the first cache served.}
    shared_pipe_pct:

kernel_counters:
  row: kernel name that Nsight Compute measured. Its times are those of replayed launches
  columns: {name: , calls: , total_ms: , sm_pct: , memory_pct: , achieved_occupancy_pct: , tensor_active_pct: , l1_hit_pct: ,
            shared_pipe_pct: , short_name: }

families:
  row: family of kernels
  columns: {family: , calls: , total_ms: , share_pct: , tensor_core_ms: }

ops:
  row: operator
  columns:
    name:
    type: {type: text, label: Type, meaning: "What the operator does, such as matmul or convolution."}
    calls:
    host_ms: {unit: ms, label: Host time, meaning: "Time on the host, with what it calls."}
    self_host_ms: {unit: ms, label: Self host time, meaning: "Time on the host, without the operators that it calls."}
    kernels:
    gpu_ms: {unit: ms, label: GPU time, meaning: "Summed duration of the kernels, copies and graphs that it launched."}
    kernel_ms:
    tensor_core_ms:
    using_tc_ms: {unit: ms, label: Using tensor cores, meaning: GPU time of operator calls that launched a tensor-core kernel.}
    eligible_unused_ms: {unit: ms, label: "Eligible, not using",
      meaning: "GPU time of matrix, convolution and attention calls that launched no tensor-core kernel."}
    ineligible_ms: {unit: ms, label: Ineligible, meaning: GPU time of operators that tensor cores cannot serve.}
    tensor_cores:

op_types:
  row: type of operator. It has no `host_ms`, since operators nest. DLProf's view "Op Type Summary"
  columns: {type: , calls: , self_host_ms: , kernels: , gpu_ms: , kernel_ms: , tensor_core_ms: , using_tc_ms: ,
    eligible_unused_ms: , ineligible_ms: , tensor_cores: }

op_shapes:
  row: operator and input shapes. DLProf's view "Ops and Kernels"
  columns:
    op: {type: text, label: Op, meaning: The operator's name.}
    shapes: {type: text, label: Shapes, meaning: The dimensions of its inputs.}
    dtypes: {type: text, label: Dtypes, meaning: The types of its inputs.}
    calls:
    self_host_ms:
    gpu_ms:
    tensor_core_ms:
    eligible_unused_ms:

op_kernels:
  row: operator and kernel. DLProf's view "Kernels by Op"
  columns:
    op:
    kernel: {type: text, label: Kernel, meaning: The kernel's short name.}
    kernel_id: {type: integer, label: Kernel id, meaning: Its id in the table of kernels.}
    calls:
    total_ms:
    family:
    tensor_cores:

step_kernels:
  row: selected step, operator and kernel. DLProf's view "Kernels by Iteration"
  columns: {step: , op: , kernel: , kernel_id: , calls: , total_ms: }

transfers:
  row: kind of copy
  columns:
    name:
    kind: {type: text, label: Kind, meaning: What sort of thing it is.}
    host_memory: {type: text, label: Host memory,
      meaning: "pageable, pinned or managed. Copies of pageable memory are slower than those of pinned memory, and block the host."}
    calls:
    total_ms:
    exposed_ms: {unit: ms, label: Exposed, meaning: The part that no compute hides.}
    bytes: {type: integer, label: Bytes, meaning: The size of all calls together.}
    gb_per_s: {label: GB/s, meaning: Bytes over the copies' own duration.}

collectives:
  row: rank and kind of collective
  columns:
    rank:
    name:
    where: {type: text, label: Where, meaning: "gpu for a kernel, host for a range."}
    calls: {meaning: How often it ran in the window on this rank.}
    total_ms:
    exposed_ms:
    wait_ms: {unit: ms, label: Waiting for other ranks, meaning: Time in matched collectives beyond that of the rank that arrived last.}
    bytes:

ranks:
  row: rank
  columns:
    rank:
    host:
    source: {type: text, label: Source, meaning: The file that it was read from.}
    steps:
    step_ms: {meaning: Its median step.}
    kernel_ms:
    compute_ms:
    data_wait_ms:
    collectives: {type: integer, label: Collectives, meaning: Its collectives in the window.}
    comm_ms: {unit: ms, label: In collectives, meaning: "Time in collectives, waiting included."}
    wait_ms:
    straggler: {type: boolean, label: Straggler, meaning: Whether it is the rank that waits least.}

api_calls:
  row: CUDA or HIP call
  columns: {name: , kind: , calls: , total_ms: , mean_us: , max_us: }

syncs:
  row: blocking call and its operator
  columns: {name: , op: , calls: , total_ms: , idle_ms: {meaning: The GPU's idle time that is put down to it.}}

ranges:
  row: user range. What the autograd thread launches counts for the main thread's ranges
  columns: {name: , calls: , host_ms: , kernels: , gpu_ms: }

phases:
  row: phase, as the mean over ranks. An instant in two phases counts for the inner one
  columns:
    phase: {type: text, label: Phase, meaning: "data, forward, backward, optimizer, validation or checkpoint."}
    calls: {type: number, meaning: How often a rank was in it.}
    host_ms: {meaning: "Time on the host, without any other phase within it."}
    gpu_ms:

lines:
  row: line of the program's own code, the costliest first. One with no file holds what belongs to no such line
  columns:
    file: {type: text, label: File, meaning: "From the study's folder, or from that of the installed packages."}
    line: {type: integer, label: Line, meaning: "Its number. Traces with `with_stack` since 2022 give only that of the function."}
    function: {type: text, label: Function, meaning: The function that the line is in.}
    host_pct: {unit: "%", label: Host share, meaning: "Its host time as a share of all, waiting included."}
    host_ms: {meaning: "Time at the line and in the libraries that it calls, without that in which it waits for the GPU."}
    gpu_ms:
    gpu_idle_ms: {unit: ms, label: GPU idle, meaning: Time in which nothing ran on the GPU while the host was there.}
    gpu_wait_ms: {unit: ms, label: Waiting for the GPU,
      meaning: "Time there in a call that waits for the busy GPU. Without a trace, all the time in which the GPU still had earlier work."}
    text: {type: text, label: Source, meaning: "The line as it was when the run was captured."}

line_kernels:
  row: line, operator, and kernel or copy that they launched
  columns: {file: , line: , function: , op: , kernel: {meaning: "The kernel's short name, or the copy's."}, kernel_id: , gpu_ms: }

enclosed_kernels:
  row: line, operator, and kernel or copy that the operator or one within it launched. So operators' rows overlap
  columns:
    file:
    line:
    function:
    op:
    shapes: {meaning: "The dimensions of its inputs, for an operator of the roofline."}
    kernel: {meaning: "The kernel's short name, or the copy's."}
    kernel_id:
    calls:
    gpu_ms:

call_tree:
  row: line and the path of lines that led to it, with the time of all that it calls. It is the report's flame graph
  columns:
    node: {type: integer, label: Node, meaning: The row's number.}
    parent: {type: integer, label: Parent, meaning: The node that called it.}
    file:
    line:
    function:
    host_pct:
    host_ms: {meaning: "Time at the line and in all that it calls, without that in which it waits for the GPU."}
    gpu_ms:
    gpu_idle_ms:
    gpu_wait_ms:

modules:
  row: module, in the order of the tree. Times are of one step of one rank, and include the modules within
  columns:
    module: {type: text, label: Module, meaning: "As in named_modules(). A brought trace has only classes and their numbers."}
    class: {type: text, label: Class, meaning: The module's class.}
    forward_ms:
    backward_ms:
    gpu_ms:
    gpu_backward_ms: {unit: ms, label: GPU time backward, meaning: The part of its GPU time that is in the backward pass.}
    parameters: {type: integer, label: Parameters, meaning: The numbers in its weights on this rank.}
    depth: {type: integer, label: Depth, meaning: How many modules it is part of.}

roofline:
  row: product, convolution or attention, by its input shapes
  columns:
    op:
    kind: {meaning: "matmul, convolution or attention."}
    shapes:
    precision: {meaning: "The number format of its inputs, or tf32 where float32 ran on NVIDIA's tensor cores."}
    calls:
    gflop: {label: GFLOP, meaning: The arithmetic of all its calls.}
    gpu_ms: {meaning: Summed duration of the GPU work that it launched.}
    tflops: {meaning: Its arithmetic over its GPU time.}
    peak_pct: {unit: "%", label: Of the peak, meaning: Its rate as a share of the GPU's dense peak. Winograd convolutions can pass 100.}
    bound: {type: text, label: Bound, meaning: "What limits the shape on this GPU at best: compute or memory."}
    flop_per_byte: {label: FLOP a byte, meaning: "Its arithmetic over the size of its inputs and outputs."}
    roof_pct: {unit: "%", label: Of its limit, meaning: "Its rate as a share of the most that compute or memory allows. Caches can take it over 100."}

allocations:
  row: line that holds GPU memory at a snapshot's peak, on the fullest GPU
  columns:
    file:
    line:
    function:
    mb: {unit: MB, label: Held, meaning: "What it asked for, and had not yet freed."}
    count: {type: integer, label: Allocations, meaning: How many allocations that is.}

idle:
  row: rank, device and cause of idle time
  columns:
    rank:
    device:
    cause: {type: text, label: Cause, meaning: "data_loading, synchronisation, launch or other."}
    idle_ms: {meaning: The GPU's idle time of this cause.}
    idle_pct: {meaning: "The GPU's idle time of this cause, as a share of the window."}

memory:
  row: point of the memory curve, at most 400 a device
  columns:
    rank:
    device:
    time_ms: {unit: ms, label: Time, meaning: From the start of the window.}
    allocated_mb: {unit: MB, label: Allocated device memory, meaning: Device memory that the program has allocated.}
    reserved_mb: {unit: MB, label: Reserved, meaning: Device memory that the allocator holds.}

counters:
  row: rank, device and hardware counter
  columns:
    rank:
    device:
    name:
    mean: {label: Mean, meaning: The mean of its samples in the window.}
    max: {label: Max, meaning: The highest of its samples in the window.}
    samples: {type: integer, label: Samples, meaning: How many there are.}
    unit: {type: text, label: Unit, meaning: "The unit of the mean and the max, such as % of the most possible. Empty where it is not known."}

timeline:
  row: event of a rank's median step. The first eight ranks have at most 3,000 each, and a later straggler 300
  columns:
    rank:
    step:
    lane: {type: text, label: Lane, meaning: "The row that it is drawn in: phases, ranges, a thread or a stream."}
    kind:
    name:
    start_ms: {meaning: From the start of the step.}
    duration_ms: {unit: ms, label: Duration, meaning: "Its length. For several events, from the first one's start to the last one's end."}
    events: {type: integer, label: Events, meaning: How many short neighbours were merged into it. It has the longest one's name.}
    thread: {type: integer, label: Thread, meaning: "The host's thread, for what is not on the GPU or a phase."}
    op: {meaning: The operator that launched it on the GPU.}

samples:
  row: sample of a GPU or of a rank's processes, at most 400 of each
  columns:
    time_s: {unit: s, label: Time, meaning: From the start of the window.}
    host:
    rank:
    device:
    gpu_util_pct: {meaning: What nvidia-smi would show.}
    gpu_memory_mb: {meaning: "The memory in use, the CUDA context included."}
    power_w:
    temperature_c:
    cpu_pct: {unit: "%", label: Host CPU, meaning: A rank with its loader workers. 100% is one core.}
    host_memory_mb:

total:
  row: part of the whole training
  columns:
    part: {type: text, label: Part, meaning: "steps, validation, checkpoint or startup. Steps include each epoch's start."}
    count: {type: integer, label: Count, meaning: How often it comes.}
    seconds: {unit: s, label: Time, meaning: What it takes in all.}
    pct: {unit: "%", label: Share, meaning: Its share.}
    epoch_s: {meaning: What it takes of one epoch.}

findings:
  row: finding, the most urgent first
  columns:
    id: {type: text, meaning: Which finding it is.}
    saving_pct: {unit: "%", label: Saving, meaning: "The share of the whole training that a perfect fix could save. In a traced run, of the steps."}
    evidence: {type: text, label: Evidence, meaning: What was measured.}
    advice: {type: text, label: Advice, meaning: What to do.}
    title: {type: text, label: Title, meaning: The fault in a few words.}
    sweep: {type: text, label: Sweep, meaning: Lines of config.yaml that would test the advice.}
    lines: {type: text, label: Lines, meaning: "The lines of the program at which that time goes, where they are known."}
    operators: {type: text, label: Operators, meaning: "The operators that it is about, parted by semicolons, where its kernels do not say."}
    kernel_ids: {type: text, label: Kernel ids, meaning: "The ids of the kernels that it is about, parted by spaces."}

# DLProf's own reports

dlprof_figures:
  row: rank's summary report
  columns:
    rank:
    iter_start: {type: integer, label: First iteration, meaning: The first iteration that DLProf aggregated.}
    iter_stop: {type: integer, label: Last iteration, meaning: The last iteration that DLProf aggregated.}
    iterations: {type: integer, label: Iterations, meaning: All the iterations that DLProf found.}
    steps: {meaning: The iterations that it aggregated.}
    gpus: {meaning: "The GPUs that it saw, used or not."}
    window_ms: {meaning: Its wall clock time.}
    step_ms_mean: {meaning: Its mean iteration.}
    step_ms_std: {meaning: The standard deviation of its iterations.}
    gpu_util_pct: {meaning: Its GPU utilisation.}
    tensor_core_efficiency_pct: {meaning: Its Tensor Core Kernel Utilization.}
    wall_tensor_core_pct: {unit: "%", label: Tensor-core kernels, meaning: Share of the wall clock time in tensor-core kernels.}
    wall_other_kernels_pct: {unit: "%", label: Other kernels, meaning: Share of the wall clock time in other kernels.}
    wall_memory_pct: {unit: "%", label: Memory, meaning: Share of the wall clock time in copies and memsets.}
    wall_loader_pct: {unit: "%", label: Data loader, meaning: Share of the wall clock time in the data loader.}
    wall_io_pct: {unit: "%", label: I/O, meaning: Share of the wall clock time in input and output.}
    wall_cpu_pct: {unit: "%", label: CPU, meaning: Share of the wall clock time on the CPU.}
    wall_other_pct: {unit: "%", label: Other, meaning: The rest of the wall clock time.}
    using_tc_ms:
    eligible_unused_ms:
    ineligible_ms:
    tensor_core_ms:
    copy_ms:
    other_kernel_ms: {unit: ms, label: Other kernels, meaning: Time in kernels that use no tensor cores.}

dlprof_advice:
  row: problem that Expert Systems found
  columns:
    rank: {meaning: The first rank that has it.}
    problem: {type: text, label: Problem, meaning: The problem in DLProf's words.}
    recommendation: {type: text, label: Recommendation, meaning: Its advice.}

dlprof_ops:
  row: operator of its detailed or tensor-core report. Here and below, a column that a version of DLProf lacks is left out
  columns:
    rank:
    id: {type: text, meaning: DLProf's Op ID.}
    name:
    direction: {type: text, label: Direction, meaning: Whether the operator is of the forward or the backward pass.}
    type: {meaning: DLProf's Op Type.}
    eligible: {type: boolean, label: Eligible, meaning: Whether tensor cores could serve it.}
    using_tc: {type: boolean, label: Using TC, meaning: Whether it uses tensor cores.}
    gpu_ms:
    cpu_ms: {unit: ms, label: CPU time, meaning: DLProf's Total CPU Time.}
    cpu_overhead_ms: {unit: ms, label: CPU overhead, meaning: DLProf's Total CPU Overhead.}
    gpu_idle_ms: {unit: ms, label: GPU idle, meaning: The GPU's idle time that is put down to it.}
    dtype: {type: text, label: Dtype, meaning: Its data type.}
    calls:
    tensor_core_ms:

dlprof_op_types:
  row: type of operator
  columns:
    rank:
    ops: {type: integer, label: Ops, meaning: The operators of this type.}
    gpu_ms:
    cpu_ms:
    cpu_overhead_ms:
    gpu_idle_ms:
    type: {meaning: DLProf's Op Type.}
    calls:

dlprof_kernels:
  row: operator and kernel
  columns:
    rank:
    id: {type: text, meaning: DLProf's Op ID.}
    op:
    direction:
    type: {meaning: DLProf's Op Type.}
    using_tc:
    api_ms: {unit: ms, label: API time, meaning: Host time in its launches.}
    avg_ms: {unit: ms, label: Mean, meaning: The mean call.}
    min_ms: {unit: ms, label: Min, meaning: The shortest call.}
    max_ms: {unit: ms, label: Max, meaning: The longest call.}
    kernel: {meaning: The kernel's name.}
    gpu_ms: {meaning: Its summed duration.}
    calls: {meaning: "The summed duration over the mean, since DLProf gives no count."}

dlprof_groups:
  row: group of operators
  columns:
    rank:
    eligible_ops: {type: integer, label: Eligible ops, meaning: Its operators that tensor cores could serve.}
    ops_using_tc: {type: integer, label: Ops using TC, meaning: Its operators that use tensor cores.}
    gpu_ms:
    cpu_ms:
    cpu_overhead_ms:
    gpu_idle_ms:
    name:
    calls:

# Poplar's profiles

ipu_tiles:
  row: tile, the fullest first
  columns: &tiles
    tile: {type: integer, label: Tile, meaning: "The tile, counted over all IPUs."}
    ipu: {type: integer, label: IPU, meaning: "The IPU, counted from 0."}
    peak_kb: {unit: KB, label: Peak, meaning: "The memory that the tile needs, gaps included."}
    headroom_kb: {unit: KB, label: Headroom, meaning: What is left on it.}
    always_live_kb: {unit: KB, label: Always live, meaning: "Code, weights and whatever else is never freed."}
    not_always_live_kb: {unit: KB, label: Not always live, meaning: The room kept for activations and temporary values.}
    gaps_kb: {unit: KB, label: Gaps, meaning: Lost to alignment.}

ipu_tile_map:
  row: point of the report's chart, which is the fullest of some neighbouring tiles
  columns: *tiles

ipu_devices:
  row: IPU
  columns:
    ipu:
    memory_mb: {unit: MB, label: Memory, meaning: The memory that all its tiles need.}
    always_live_mb: {unit: MB, label: Always live, meaning: The memory that is never freed.}
    tile_peak_kb:
    tile_mean_kb:
    tile_headroom_kb:
    ipu_cycles:
    ipu_compute_pct:
    ipu_exchange_pct:
    ipu_sync_pct:
    ipu_host_io_pct:
    ipu_other_pct:

ipu_memory:
  row: kind of memory
  columns:
    name:
    size_mb: {unit: MB, label: Size, meaning: Over all tiles.}
    share_pct:

ipu_variables:
  row: large variable
  columns:
    name:
    live: {type: text, label: Live, meaning: "always, or at the peak."}
    size_mb:

ipu_liveness:
  row: point of the report's chart, which is the highest of some neighbouring program steps
  columns:
    program_step: {type: integer, label: Program step, meaning: The place in the compiled program.}
    always_live_mb:
    live_mb: {unit: MB, label: Live, meaning: All that is live there.}

ipu_compute_sets:
  row: compute set
  columns:
    name:
    calls: {meaning: How often it ran in one run of the main program.}
    cycles: {label: Cycles, meaning: "For a compute set, those of its slowest tile, added over IPUs. For a type of step, those of the IPU's mean tile."}
    total_ms: {meaning: Its cycles as time.}
    share_pct:
    tile_balance_pct:
    waiting_cycles: {label: Waiting cycles, meaning: The cycles for which the mean tile waits for the slowest.}

ipu_step_types:
  row: IPU and Poplar's type of step
  columns: {ipu: , name: , kind: , cycles: }

ipu_engines:
  row: profile
  columns:
    name:
    analysed: {type: boolean, label: Analysed, meaning: Whether the run's figures are this engine's.}
    ipus:
    tile_memory_pct:
    runs: {type: integer, label: Runs, meaning: The recorded runs of its main program.}

ipu_samples:
  row: sample of a host by gc-monitor, at most 400
  columns:
    time_s: {meaning: From the first sample.}
    host:
    ipus_attached: {meaning: The IPUs that the program holds.}
    ipu_temperature_c: {meaning: The highest temperature of the IPUs that the program holds.}
    ipu_board_power_w: {meaning: The power of the boards of the IPUs that the program holds.}

writes:
  row: file or folder that the job changed, or would have
  columns:
    path: {type: text, label: Path, meaning: "A folder's ends with a slash."}
    action: {type: text, label: Action, meaning: "created, changed, deleted or renamed. The new name of a renamed file has a row of its own."}
    bytes: {type: integer, label: Bytes, meaning: "The size that the job left it with, or for one that is gone, its real size."}
    outcome: {type: text, label: Outcome,
      meaning: "diverted: only the job saw it. refused: it failed. written: it is real, in a place that the job may write."}

hours:
  row: category of a watched job's time. They add up to its time on the nodes
  columns:
    category: {type: text, label: Category,
      meaning: "startup, steps, data_wait, validation, checkpoint, compilation or other. The steps are without their wait for data."}
    seconds:
    pct:

events:
  row: thing that happened to a watched job, in order
  columns:
    time: {type: text, label: Time, meaning: "By the clock, with its time zone."}
    elapsed_s: {unit: s, label: Job's time, meaning: "From the job's first start, without its time in the queue."}
    event: {type: text, label: Event,
      meaning: "slower, faster, stall (one very long step), leak, failed, killed, or unrecorded (the records stop here)."}
    before_ms: {unit: ms, label: Step before, meaning: The mean step before it.}
    after_ms: {unit: ms, label: Step after, meaning: "The mean step after it, or the one that stalled."}
    phase: {meaning: "The one that changed, or that the job was in: data_wait, forward, backward, optimizer, communication or own_code; also startup, validation, checkpoint or compilation."}
    on_ranks: {type: text, label: On ranks, meaning: "Parted by spaces. Empty if all changed alike."}
    hosts: {type: text, label: Nodes, meaning: Parted by spaces.}
    lines:
    slurm_state: {type: text, label: Slurm's state, meaning: "Such as TIMEOUT or PREEMPTED. Empty if Slurm could not be asked."}
    text: {meaning: The event in sentences.}

starts:
  row: time that a watched training was started
  columns:
    start: {type: integer, label: Start, meaning: Counted from 1. Empty for a job that left no record.}
    slurm_job: {type: text, label: Slurm job, meaning: Its id.}
    time:
    seconds:
    ranks:
    hosts:
    steps: {meaning: The steps that this start made.}
    ending: {type: text, label: Ending, meaning: "running, finished, failed, killed or unrecorded."}
    slurm_state:
    lost_steps: {type: integer, label: Lost steps, meaning: "Of an interrupted one: those since its last checkpoint."}
    lost_s: {unit: s, label: Lost time, meaning: From that checkpoint to its end.}

course:
  row: stretch of a watched job, of which there are up to about 1,000
  columns:
    elapsed_s:
    start:
    steps: {meaning: The steps that ended in this stretch.}
    step_ms_mean: {meaning: "The mean step of this stretch, without validation and checkpoints."}
    data_wait_ms: {meaning: "In a step, on the rank that waits longest."}
    node_memory_mb: {unit: MB, label: Node's memory, meaning: "Of the ranks and their workers on the fullest node. Shared pages count once."}
    gpu_use_pct: {unit: "%", label: GPU use, meaning: "The time in which a kernel ran, as a mean over the job's GPUs."}
    gpu_used_mb: {unit: MB, label: GPU memory, meaning: "What the driver counts as used, on the fullest GPU."}

report:
  title: Only in the report
  columns:
    efficiency_pct: {unit: "%", label: Scaling efficiency, meaning: "Throughput per device, against the smallest job with the same other settings."}
    time_ratio: {label: Time against the first, meaning: "The mean step against the axis's first value, with the same other settings."}
    memory_ratio: {label: Memory against the first, meaning: "Peak memory against the axis's first value, with the same other settings."}
    uncounted_pct: {unit: "%", label: Matrix work not counted,
      meaning: "Share of the time in products, convolutions and attention whose arithmetic is unknown."}
    ipu_clock_mhz: {label: IPU clock in MHz, meaning: "The tiles' clock, which turns cycles into time."}
