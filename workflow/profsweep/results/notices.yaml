# Every warning and note, by its id.
#
#   text    what happened, and what that means for the figures
#   remedy  what the user can do about it, if anything. It is shown after the text.
#
# summary.csv joins a run's warnings with semicolons, so most of those start in lower case and end without a full stop.
#
# A name in braces stands for one of the notice's figures, as in Python's str.format, and a brace that is meant is
# written twice. Beside Python's formats there are these:
#
#   {steps:count step}     1 step; 1,200 steps
#   {step_ms:milliseconds} 90.6 ms; 12.0 s
#   {limit_s:duration}     45.2 s; 9 h 40 min
#   {size_mb:megabytes}    512 MB; 38.1 GB
#   {error:clause}         a sentence without its full stop
#   {lines:numbered line}  line 3; lines 3, 7
#   {names:joined}         every item, with commas
#   {names:listed}         the first four items, and how many more
#   {names:listed 8}       the first eight
#   {names:listed 8 ;}     the same with semicolons, for items that may hold commas

# Results of format 1 hold sentences, and no ids.
plain_text:
  text: "{text}"

# ---- Stored runs (engine/, postprocess/, results/migrations/, trace/store.py)

ranks_confined_to_one_core:
  text: >-
    Open MPI confines each of one or two ranks to one core, which its threads and loader workers share, so the steps
    may be too slow.
  remedy: If the command names mpirun, add `--bind-to none`. Otherwise capture it again with --rerun
launcher_ran_in_every_task:
  text: >-
    each of the job's tasks ran the command's launcher, so the program ran several times side by side, and the steps
    are too slow.
  remedy: Capture it again with --rerun
no_gpu_activity:
  text: the trace has no GPU activity, so only host figures are given
tables_of_earlier_analysis:
  text: the tables are those of an earlier analysis, since the trace cannot be read. {error:clause}
stored_trace_analysed:
  text: "the stored trace was analysed, and not the raw one: {error:clause}"
stored_trace_lacks_events:
  text: the stored trace has no `{group}`, so the figures are without them
stored_trace_lacks_column:
  text: the stored trace has no `{group}/{column}`, which ties events together
memory_profile_not_analysed:
  text: "The memory profile could not be analysed: {error}"

# ---- The config (study/faults/, study/settings/). The file and line are put in front.

argument_on_own_line:
  text: "`{word}` starts a line of its own, so it would never reach the program."
  remedy: >-
    End the line before with a backslash, and nothing after it, or write `command: >-` and indent all its lines alike.
argument_on_own_line_of_script:
  text: "`{word}` starts a line of its own, so it would never reach the program."
  remedy: End the line before with a backslash, and nothing after it.
backslash_before_space:
  text: A backslash before a space makes that space part of an argument, in `{word}`.
  remedy: Remove the backslash, since YAML joins the lines itself.
backslash_before_space_in_script:
  text: A backslash before a space makes that space part of an argument, in `{word}`.
  remedy: Remove the space.
curly_quote:
  text: "`{word}` has the curly quote {character}, which is taken as a letter."
  remedy: Type ' or " instead.
typographic_dash:
  text: "`{word}` has the typographic dash {character}, which is taken as a letter."
  remedy: Type - or -- instead.
single_braces:
  text: "`{typed}` is not filled in."
  remedy: Write `{{{{ {name} }}}}`, or put it between {{% raw %}} and {{% endraw %}} if it is meant.
unused_axis:
  text: "`sweep.{axis}` reaches no job, so its values change nothing."
  remedy: Put `{{{{ {axis} }}}}` in `command` or `env`, or use `repeats` to run the same again.
unused_exclude:
  text: "`exclude` entry {entry} matches no point."
unmatched_watch_pattern:
  text: "`watch` pattern {pattern} matches no file."
long_traced_window:
  text: >-
    Under `{profiler}`, a window of over {steps} steps, {duration_s} s or a long epoch can take gigabytes of memory, and
    minutes to save.
  remedy: Leave `steps` out, which times many steps and traces a few, or keep the window to profiler `none`.
may_spawn_ranks:
  text: "{file} can spawn its ranks, but also reads a launcher's, so each is started for it."
  remedy: "Set `{setting}` if it spawns them here, and `launcher: srun` if not."
command_submits_job:
  text: "`sbatch` would submit the whole job again from each capture, and nothing of it would be profiled."
  remedy: "Write `script: {script}` in place of `command`."
sbatch_lines_ignored:
  text: "Its #SBATCH lines are ignored: a capture asks Slurm for `resources` alone."
  remedy: "Write `script: {script}` in place of `command`."
probe_kept_out:
  text: "`{program} {option}` keeps out the probe, which starts through PYTHONPATH, so no step would be seen."
  remedy: "Leave out `{option}`, or time it under `none` or `nsys` with `steps: {{delay: 5, duration: 30}}`."
launcher_in_every_task:
  text: "`{program}` would run in each of the {tasks} tasks that profsweep starts."
  remedy: "Set `launcher: {launcher}`, or `launcher: srun` if that is meant."
srun_in_every_task:
  text: "`{program}` would run in each of the {tasks} tasks that profsweep starts."
  remedy: Leave it out.
launcher_expects_other_nodes:
  text: "`{program}` expects {expected:count node}, but `resources.nodes` is {nodes}."
  remedy: Remove one of the two, or write `{{{{ nodes }}}}` in the command.
launcher_starts_other_ranks:
  text: "`{program}` starts {started:count rank}, but `resources.{key}` means {ranks}: the run would fail."
  remedy: Remove one of the two, or set `resources.tasks_per_node` to the ranks on each node.

# ---- A batch script that `init --from` made a study of (study/batch/). The file and line are put in front.

script_ignored_directive:
  text: "sbatch ignores an #SBATCH line that is indented or follows a command, and so does profsweep."
script_pbs_lines:
  text: "sbatch would read this line too, but profsweep reads only those with #SBATCH."
  remedy: "Write it as an #SBATCH line, or if it is meant for another scheduler, add `#SBATCH --ignore-pbs`."
script_folder_missing:
  text: "Its --chdir names {folder}, which is no folder here. The job ends at once unless the nodes have it."
script_keeps_probe_out:
  text: "`python {option}` keeps out the probe, which starts through PYTHONPATH, so no step of it would be seen."
  remedy: "Leave out `{option}`."

# ---- A capture (capture/, probe/)

no_scratch:
  text: The scratch folder {wanted} cannot be used ({cause}), so {used} was.
write_refused:
  text: The sandbox refused a write to {paths:listed}, which it could not divert.
  remedy: If the job may change that for real, add it, or its folder, to `capture.writable`.
library_not_found:
  text: "The job built {paths:listed}, but Linux's loader looks for what a library depends on among the real files only."
  remedy: Build it once outside profsweep, or add its folder to `capture.writable`.
left_in_temporary_folder:
  text: "The job left {paths:listed}, and may have been stopped while it wrote there."
  remedy: If a later run would take that for its data, delete it first.
cache_rebuilt:
  text: >-
    Before its first step the job wrote {size_mb:,.1f} MB, mostly to {place}, and was done with that {seconds:,.0f} s
    after it started. That is thrown away, so every run makes it again, and reads it from the results folder's disk.
  remedy: If it is a cache of the data, build it once with a real run, or add that path to `capture.writable`.
after_failed:
  text: "The site's command after the capture failed: {command}"
sampling_stopped:
  text: "Sampling stopped on {host}: {cause}"
held_back:
  text: the script called {program}, which was held back
copies_not_joined:
  text: the script started {copies} copies of the program that joined no process group, so each trains alone
script_program_ended:
  text: the figures are of `{program}`, which made steps and then ended, and the rest of the script did not run.
  remedy: If that is only a trial before the training, leave it out for the profile.
several_trainings:
  text: the script ran several trainings at once, and the figures are of the first to make a step
own_ranks:
  text: The program started {started} ranks itself, but `ranks` in the config is {ranks}.
  remedy: "If `samples_per_step` uses it, set `resources.tasks_per_node: {started}`."
out_of_time_in_window:
  text: The time limit came after {recorded} of {wanted:count step} had been recorded.
  remedy: Raise `resources.minutes`, or record fewer steps.
out_of_time:
  text: The time limit came after {recorded:count step} had been recorded.
  remedy: Raise `resources.minutes`, or record fewer steps.
ended_in_window:
  text: The program ended after {recorded} of {wanted:count step} had been recorded.
ended_unsettled:
  text: The program ended after {steps:count step}, before it had settled.
ended_before_clock:
  text: The program ended before its window did.
ended_after_window:
  text: "{how} That was after its window, in the steps that time its modules or skip ahead."
  remedy: "See job.log; `capture: {{inspect: false, skip_ahead: false}}` leaves those out."
no_whole_step:
  text: No whole step was seen in the window, so there are no figures per step.
only_timed:
  text: The program does not compute with PyTorch, so this run was only timed.
  remedy: "To trace it, set `profilers: [none, {profiler}]`."
no_such_marker:
  text: "`steps.marker` is {marker}, but {module} has no function {name}."
backward_is_a_step:
  text: No optimizer or update of the weights was seen, so each backward pass is a step.
several_batches_in_a_call:
  text: Keras runs {batches} batches in one call (steps_per_execution), and a step is a call.
workers_for_a_stream:
  text: >-
    `apply.loader_workers` gave workers to an IterableDataset. Unless it shards itself, each of them repeats every
    sample.
  remedy: "`profsweep tune` checks that."
snapshot_without_gpu:
  text: "`torch.memory_snapshot` did nothing, since the program used no GPU."
snapshot_needs_newer_torch:
  text: "`torch.memory_snapshot` did nothing, since it needs PyTorch 2.1 and the program has {version}."
no_dlprof_plug_in:
  text: DLProf's PyTorch plug-in did not start ({cause}), so its reports lack operators.
  remedy: Install nvidia-dlprof[pytorch] beside the program.
dlprof_unfinished:
  text: DLProf had not finished its own reports by the time limit.
  remedy: Raise `resources.minutes` to get them.
dlprof_failed:
  text: DLProf wrote no summary of its own, and ended with exit status {status}.
  remedy: See job.log.
dlprof_not_copied:
  text: "DLProf's files are in raw/, but could not be copied to `dlprof.output_path`: {cause}."
gc_monitor_stopped:
  text: "Sampling with gc-monitor stopped on {host}: {cause}"
poplar_folder_replaced:
  text: "{option} in {variable} was replaced, so that each run's files go to its raw/."
poplar_unfinished:
  text: The program did not end on SystemExit, so Poplar could not finish its profile.
profile_not_exported:
  text: "raw/{file} is kept, but gives no tables: {cause}."
  remedy: "`popvision.python` names the Python that reads it."
leak_in_report:
  text: The value of {names:joined} reached the profiler's report.
  remedy: Do not share this run's raw files, and replace the credential if you have.
leak_in_nsys_report:
  text: The value of {names:joined} reached the nsys report.
  remedy: Do not share this run's raw files, and replace the credential if you have.
leak_in_log:
  text: The value of {names:joined} reached the program's output, and is blotted out in job.log.
  remedy: Do not share this run's raw files, and replace the credential if you have.
leak_in_job_log:
  text: The value of {names:joined} reached the job's output, and is blotted out in job.log.
  remedy: Do not share this run's raw files, and replace the credential if you have.
leak_in_output:
  text: The value of {names:joined} reached a file in output/.
  remedy: Do not share this run's raw files, and replace the credential if you have.
leak_in_command:
  text: The value of {names:joined} reached the command line.
  remedy: Do not share this run's raw files, and replace the credential if you have.

# ---- A feature of the probe that failed (probe/hooks.py). analysis/job/lost_features.py empties its figures.

lost_framework:
  text: The probe could not attach to a framework that the program imports ({cause}), so it may miss steps and phases.
lost_framework_in_use:
  text: >-
    The probe cannot tell whether JAX or TensorFlow computes anything ({cause}), and takes it that it does unless the
    program has imported PyTorch too.
lost_steps:
  text: The probe cannot see the framework's updates ({cause}), so only a marker makes steps.
lost_updates_by_hand:
  text: The probe cannot follow weights that are updated without an optimizer ({cause}), so only a marker makes steps.
lost_marker:
  text: The probe could not wrap the function that `steps.marker` names ({cause}).
lost_search_for_steps:
  text: >-
    The probe could not look for the loop of a program without steps ({cause}), so such a run lasts until its time
    limit.
lost_epochs:
  text: "The probe cannot see the trainer's epochs ({cause}), so `steps: epoch` does not end with the first."
lost_skip_ahead:
  text: The probe cannot end a loader early ({cause}), so an epoch's end is seen only if it comes soon.
lost_trainers_plan:
  text: >-
    The probe cannot read the trainer's limits and intervals, or set off its validation and checkpoints ({cause}), so
    only those that it happens to see are counted.
lost_reading_loops:
  text: The probe cannot read the training loop ({cause}), so it may not wait for a rare validation or checkpoint.
lost_servers:
  text: The probe cannot keep the program from contacting a server ({cause}), so it did not skip ahead.
lost_exit_status:
  text: The probe cannot see how the program exits ({cause}), so a failure after the window may pass for its end.
lost_data_wait:
  text: The probe cannot time the loader ({cause}), so the data wait and the epoch's time are empty.
lost_loader_queue:
  text: >-
    The probe cannot see the loader's queue ({cause}), so batches that were queued during warm-up may flatter the steps,
    and `steady` is empty.
lost_samples:
  text: The probe cannot tell whether ranks share their samples ({cause}), so the samples in a step are empty.
lost_forward:
  text: The probe cannot time the forward pass ({cause}), so its figures are empty.
lost_models:
  text: >-
    The probe cannot follow the model's calls ({cause}), so the figures of the forward pass, of validation and of the
    epoch are empty. A validation within the window counts as part of a step.
lost_validation:
  text: >-
    The probe cannot see validation ({cause}), so its time and the epoch's are empty. One within the window counts as
    part of a step.
lost_checkpoint_time:
  text: >-
    The probe cannot time checkpoints ({cause}), so their time and the epoch's are empty. One within the window counts
    as part of a step.
lost_safetensors:
  text: The probe cannot take what safetensors saves into the sandbox ({cause}), so saving may fail.
lost_offline:
  text: The probe cannot keep an experiment tracker offline ({cause}), so it may have reached its server.
lost_tensorflow_data:
  text: >-
    The probe cannot time TensorFlow's data sets ({cause}), so a program that reads one has no data wait and no epochs.
lost_cuda_graphs:
  text: The probe cannot follow CUDA graphs ({cause}), so it sees no step that is replayed from one.
lost_waits:
  text: The probe cannot time the collectives ({cause}), so only a trace of every rank can name a straggler.
lost_hiding:
  text: The probe cannot hide from torch.compile ({cause}), so it leaves the model's calls alone.
lost_compilations:
  text: The probe cannot count compilations ({cause}), so the window may hold some, and `steady` is empty.
lost_reasons_to_compile:
  text: The probe could not read why functions were compiled again ({cause}), so no finding says why.
lost_garbage:
  text: The probe could not time the garbage collector ({cause}), so no finding names it.
lost_holders:
  text: The probe could not weigh the program's variables ({cause}), so findings on memory name no line.
lost_suspects:
  text: The probe could not look at the threads and debugging aids ({cause}), so no finding names them.
lost_trying_without:
  text: The probe could not try the program with fewer threads or debugging aids ({cause}), so their cost is unknown.
lost_loader_work:
  text: The probe could not follow the loaders' work ({cause}), so findings name no line in a data set.
lost_device_memory:
  text: The probe could not read the device's name and memory ({cause}), so those figures are empty.
lost_lines:
  text: The probe could not sample the lines ({cause}), so their table is empty.
lost_modules:
  text: The probe could not time the modules ({cause}), so their table and the FLOPs are empty.
lost_options:
  text: The probe could not list the program's options ({cause}), so advice names none of them.
lost_files_read:
  text: >-
    The probe could not note the files that the program reads ({cause}), so editing them does not make this capture
    stale.
lost_credentials:
  text: The probe could not give the program the credentials that were kept from the profiler ({cause}).
lost_losses:
  text: The probe could not seed the trial and note its losses ({cause}).
lost_sample_order:
  text: The probe could not fix and note the order of the samples ({cause}).
lost_data_sets:
  text: The probe could not look at what the data sets hold ({cause}).
lost_remedies:
  text: The probe could not attach its remedies to the program ({cause}).
lost_remedy:
  text: A remedy does not work with this program ({cause}).
lost_places_to_edit:
  text: The probe could not find the lines that a finding or a remedy would point at ({cause}).
lost_operator_ranges:
  text: The probe could not mark PyTorch's operators for the profiler ({cause}), so the trace lacks them.
lost_second_profiler:
  text: >-
    The probe cannot tell whether the program runs a PyTorch profiler of its own ({cause}), which would spoil the trace.
lost_ranks_in_trace:
  text: >-
    The probe could not ask PyTorch for its process groups ({cause}), so the trace names only its rank and world size.
lost_memory_snapshot:
  text: The probe could not take a memory snapshot ({cause}), so the table of allocations is empty.

# ---- The window (analysis/job/). The reasons after the first two are those of capture/steady.py.

never_settled:
  text: "the program had not settled: {reason}."
  remedy: The figures are of its last steps, and may not hold for a long run
window_too_early:
  text: "the program had not settled: {reason}."
  remedy: Leave `steps` out to have the window chosen, or raise `steps.skip`
still_compiling:
  text: it was still compiling
too_few_steps:
  text: it made only {steps} steps
mean_uncertain:
  text: its mean step is known only to {error_pct:.0f}%, since its steps were so uneven
still_changing:
  text: its step times were still changing
living_on_queue:
  text: it still lived on batches that its loader had queued earlier
queued_batches:
  text: "{queued} of the {taken} batches had been queued during warm-up"
window_lacks_workers_start:
  text: >-
    the window has no start of an epoch, where the loader's workers take {start_ms:milliseconds} to start. With that, a
    step takes {step_ms:milliseconds} on average
window_has_workers_start:
  text: >-
    the window has the start of the loader's workers, {start_ms:milliseconds}, which are persistent, so later epochs are
    shorter
remedy_did_nothing:
  text: "`apply.{name}` did nothing, since {obstacle}"

# ---- An epoch and the whole training (analysis/job/). These first ones make the figures lower bounds.

pause_not_seen:
  text: "No {kinds} was seen, so none is counted."
  remedy: If one comes later, raise `capture.ahead_seconds` and run it again. The job waits for one only if `total` is set.
condition_not_met:
  text: >-
    The `if` at {lines:listed} seems to validate or save now and then. That was not seen to happen, so it is not counted.
  remedy: If it comes later, raise `capture.ahead_seconds` and run it again. The job waits for it only if `total` is set.
metric_may_take_longer:
  text: >-
    A validation that was cut short went on for {after_ms:milliseconds} after its last batch. If that is a metric over
    all outputs, a whole validation takes longer, as at the interval's upper end.
pause_not_in_window:
  text: No {kinds} came during the timed steps, so none is counted.
period_unknown:
  text: >-
    A {phase} of {pause_ms:milliseconds} was seen, but not how often it comes. It could come in every {steps:count step},
    which gives the interval's upper end.
  remedy: Raise `capture.ahead_seconds` to find out.
pause_unfinished:
  text: The job ended within a {phase}, {pause_ms:milliseconds} or more after that began.
epochs_end_not_seen:
  text: The job did not get to the end of an epoch, so what the program does there is not counted.
no_skipping_ahead:
  text: The job did not skip ahead to the end of an epoch, so what the program does there is not counted.
  remedy: >-
    For that, use profiler `none` and leave `steps` out. With `capture.writable`, or without the sandbox, also set
    `capture.skip_ahead: true`.
held_before_contact:
  text: >-
    After skipping ahead, the program was about to contact a server or start another program. It was stopped there, since
    it could have uploaded a model that was hardly trained. What it would have done from there on is not counted.
failed_ahead:
  text: The program ended with {error} after the window, so what it would have done from there on is not counted.
rare_stalls:
  text: >-
    {covered_ms:milliseconds} of steps had {stalls:count stall} of up to {stall_ms:milliseconds}, which is too few to
    know how often they come.
steps_grow:
  text: >-
    The steps grow: from {first_ms:milliseconds}, by {growth_ms:milliseconds} in every 1,000 steps. The estimate assumes
    that this goes on, and the interval's lower end that it stops.
  remedy: Look for a list, a graph or a cache that every step adds to
steps_grow_in_each_epoch:
  text: >-
    The steps grow within each epoch: from {first_ms:milliseconds}, by {growth_ms:milliseconds} in every 1,000 steps. The
    estimate assumes that this goes on to the epoch's end, and the interval's lower end that it stops
data_may_not_stay:
  text: >-
    A step takes {cold_ms:milliseconds}, but {again_ms:milliseconds} when its samples are read again. The estimate assumes
    that all the data stays cached. If none does, the time is the interval's upper end.

what_was_seen:
  text: >-
    The job ran {steps:count step} and began {epochs:count epoch}. Whatever the program does more rarely is not counted.
later_epochs_differ:
  text: A step takes {first_ms:milliseconds} in the first epoch, and {later_ms:milliseconds} in later ones.
later_epochs_faster:
  text: >-
    A step takes {cold_ms:milliseconds} in the first epoch, and {again_ms:milliseconds} in later ones, whose samples are
    cached.
data_stays_in_page_cache:
  text: >-
    A step takes {cold_ms:milliseconds} in the first epoch, and {again_ms:milliseconds} once the data is in the page
    cache. The memory to ask for has room for its {data_gb:.3g} GB.
data_too_large_to_cache:
  text: >-
    A step would take {again_ms:milliseconds} and not {cold_ms:milliseconds} with the data in the page cache, but its
    {data_gb:.3g} GB do not fit in the job's memory. So every epoch is counted like the first.
  remedy: If a node has room for it, raise `resources.mem_gb`.
memory_grows:
  text: Host memory grows by {growth_mb:megabytes} in every 1,000 steps, which is projected over the whole training
memory_grows_with_epochs:
  text: Host memory grows by {growth_mb:megabytes} with each epoch, which is projected over the whole training
memory_grows_for_an_epoch:
  text: Host memory grows within an epoch. By the end of a whole one, it should have grown by {growth_mb:megabytes} more
validation_gathers:
  text: >-
    Validation gathers its outputs in host memory. A whole one should need {growth_mb:megabytes} more than was measured,
    with room to join them
epochs_differ:
  text: The program's loaders have several lengths, so it is not known how long an epoch is, and there is no total.
  remedy: "Set `total: {{steps: N}}`"
may_stop_early:
  text: The trainer has early stopping, so it may end sooner.
trainer_has_time_limit:
  text: The trainer stops by itself after {limit_s:duration}.
takes_several_jobs:
  text: >-
    A job in {of} may last {limit_s:duration}, so there the training takes {jobs} jobs, each of which must resume from a
    checkpoint.
total_needs_steps:
  text: A number of epochs gives no total, since no DataLoader's length says how long one is, and none was seen to end.
  remedy: "Set `total: {{steps: N}}`"

# ---- A job's output (causes.yaml). Where the capture failed, the same words are its error.

counters_restricted:
  text: The GPU's hardware counters are restricted on this node.
  remedy: Do without `ncu` and nsys's GPU metrics, or ask the admins for access to the counters.
counters_held_by_dcgm:
  text: DCGM holds the GPU's hardware counters.
  remedy: Trace without GPU metrics, or have the site's recipe run `dcgmi profile --pause` before the capture.
profiler_not_attached:
  text: The profiler could not attach to CUDA, so it saw no kernels.
  remedy: Turn off any other profiler, and load a PyTorch or Nsight Systems that is as new as the GPU's driver.
profiler_buffers_full:
  text: The PyTorch profiler's buffers filled up, and it stopped recording GPU work early.
  remedy: Record fewer steps.
nsys_without_importer:
  text: This installation of nsys cannot turn its recording into a report.
  remedy: Load a complete Nsight Systems, or convert the .qdstrm in raw/ with a QdstrmImporter of the same version.
nsys_importer_bug:
  text: nsys's importer hit a known bug, common in 2023.4.4.
  remedy: Use nsys 2024.2 or newer.
nsys_older_than_driver:
  text: This nsys, or the one inside DLProf, is older than the CUDA driver.
  remedy: Load a newer CUDA module.

# ---- Reading a trace (trace/). Where only some ranks have a notice, they are put in front.

lost_timestamps:
  text: dropped {events:count event} whose timestamps were lost
rank_claimed_twice:
  text: a second trace says it is rank {stated}, and is shown as rank {shown}.
  remedy: If they are separate captures, give each as a path of its own
later_window_left_out:
  text: left out {file}, taken for another window of the process in {first}.
  remedy: To analyse it, give it as a path of its own
helper_file_left_out:
  text: "left out {file}, taken for a helper: unlike the ranks, it has no {lacks}"
helper_process_left_out:
  text: "left out process {process} in {file}, taken for a helper: unlike the ranks, it has no {lacks}"

json_repaired:
  text: repaired {records:count record} of invalid JSON
unreadable_events:
  text: dropped {events:count unreadable event}
gzip_corrupt:
  text: the gzip stream is corrupt, so events may be missing or wrong.
  remedy: Copy the file again
file_cut_short:
  text: the file is cut short, so later events are missing
second_trace_in_file:
  text: the file holds a second trace, which was not read.
  remedy: Give each a file of its own
overwritten_trace:
  text: >-
    the rest of the file, after the end of the trace, was left out. It seems to be what remains of a longer trace that
    was overwritten, as when several ranks write to one path
counter_ranges_left_out:
  text: left out {kernels:count kernel} recorded only as CUPTI counter ranges, whose times are not real
processes_share_pid:
  text: >-
    one thread begins the same step twice, so the file seems to merge processes that share a pid, and the figures mix
    them.
  remedy: Give each a file of its own
correlation_ids_collide:
  text: >-
    the file merges {processes} processes whose correlation ids collide. The guess is that their GPU work is in the same
    order in the file as they are

unfinished_nvtx_ranges:
  text: dropped {ranges:count NVTX range} still open when the capture ended
export_lacks_names:
  text: the export lacks {names:count name} of kernels or calls

rocprof_markers_left_out:
  text: >-
    without --hip-runtime-trace no launch ties a kernel to the markers, which are left out, since the GPU runs far
    behind them
rocprof_markers_on_host:
  text: without --hip-runtime-trace no launch ties a kernel to the markers, which give the host's times
rocprof_without_copies:
  text: "the trace has no memory copies: without --memory-copy-trace, they count as idle time"

xprof_complaint:
  text: "the profiler said: {message}"
tpu_not_read:
  text: the work of TPUs is not read, so steps are those of the host.
  remedy: XProf shows it
jax_steps_left_out:
  text: >-
    the steps are left out: they mark when JAX was handed its work, and on a CPU the trace does not say when that was
    done.
  remedy: End each step with block_until_ready. For a capture of profsweep's, give the run's folder
several_step_markers:
  text: took `{chosen}` for the steps, of {markers:listed}.
  remedy: For another, name it as the key node

# ---- Analysing a trace (analysis/)

ranks_not_traced:
  text: only {traced} of the job's {ranks} ranks were traced
options_not_followed:
  text: "{reason:clause}"
no_step_markers:
  text: no step markers were found, so the figures cover all activity
step_numbers_jump:
  text: >-
    the steps' numbers jump {jumps:count time}, which is taken for a break between windows of the profiler. The time
    there is in no step
only_one_step:
  text: only one whole step was recorded, and {doubt}
range_is_of_markers:
  text: took the range of iterations as the numbers of the {marker} markers
calls_taken_for_iterations:
  text: >-
    took the {calls:,} calls of {marker} for {iterations:count iteration}, a guess from the passes of the model between
    them.
  remedy: If each is a step, name it as the key node
# The words are those of the finding warm_up.
unfinished_warm_up:
  text: "{evidence:clause}"
device_not_listed:
  text: device {device} is not among those that the trace lists, and is taken for their model
graph_kernels_not_traced:
  text: "kernel figures are incomplete: the kernels in {executions:count execution} of CUDA graphs were not traced."
  remedy: Capture with --cuda-graph-trace=node to see them
graph_kernels_may_be_missing:
  text: >-
    the GPU seems idle for over {idle_pct}% of the time with work queued, and the program launches CUDA graphs: the
    trace may lack some of their kernels
repeated_gpu_events:
  text: the trace repeats {events:count GPU event}, so counts and summed times are too high
calls_without_kernels:
  text: the trace has CUDA calls but no kernels or other GPU activity
kernels_missing:
  text: >-
    the trace has {kernels:count kernel} for {launches:,} or more launches, so the GPU seems idler than it was. The
    profiler lost records, or stopped before the GPU did
gpu_events_shortened:
  text: >-
    shortened {events:count GPU event} whose duration is impossible, since later work of the same stream ran meanwhile
    ({longest_ms:,.0f} ms for {name}). The guess is the median for that name, or else the time until that work
step_markers_shortened:
  text: >-
    shortened {markers:count step marker} whose duration is impossible ({longest_ms:,.0f} ms for {name}). The guess is
    the time until the next step
last_event_shortened:
  text: >-
    shortened 1 event whose duration seems impossible, since it far outlasts the trace ({longest_ms:,.0f} ms for
    {name}). The guess is the median for that name

# ---- What lies beside a trace (postprocess/supplements/)

mig_slice:
  text: The GPU is a MIG slice, whose power and utilisation cannot be told from those of its card.
sampled_other_gpus:
  text: The GPUs that were sampled are not the program's.
  remedy: Set CUDA_DEVICE_ORDER=PCI_BUS_ID.
short_energy_window:
  text: The window lasted {window_s:.2f} s, so power and energy are rough.
  remedy: Record more steps.
modules_left_out:
  text: "the modules are left out: {error:clause}"
snapshot_left_out:
  text: "a memory snapshot is left out: {error:clause}"
snapshot_without_history:
  text: the memory snapshot has no history, so it shows what was held at its end

counters_left_out:
  text: "the kernels' counters are left out: {error:clause}"
counters_exported_twice:
  text: left out {file}, taken for an export of the same launches as in {same}
counters_match_no_kernel:
  text: none of the kernels that Nsight Compute measured is in the trace

dlprof_file_unread:
  text: "{error:clause}"
dlprof_report_cut_short:
  text: "{file} ends in the middle of a line, so it may be cut short"
dlprof_damaged_rows:
  text: passed over {rows:count damaged row} of {file}
dlprof_only_launches:
  text: only DLProf's reports were kept, which list kernels but no copies and no host time
dlprof_only_totals:
  text: only DLProf's totals were kept, so the figures are its own
dlprof_averages_gpus:
  text: gpu_util_pct is averaged over all {gpus} GPUs that DLProf saw, used or not

ipu_profile_unread:
  text: "{error}"
ipu_profile_incomplete:
  text: "the profile of {engine} is incomplete: {problem}"
ipu_profile_without_execution:
  text: the profile records no execution, so it gives memory but no cycles
ipu_steps_from_profile:
  text: the probe saw no step, so the steps are the runs in the profile, which are few and include warm-up.
  remedy: Set steps.marker to time the steady state

# ---- A study's answer (analysis/study/, report/)

traced_steps_longer:
  text: >-
    its steps are {longer_pct:.0f}% longer than the mean step even without a profiler, so take the speed from the run
    under `none`
traced_steps_shorter:
  text: >-
    its steps are {shorter_pct:.0f}% shorter than the mean step even without a profiler, so take the speed from the run
    under `none`
heavy_overhead:
  text: The profiler made this run {overhead_pct:.0f}% slower, which shifts such shares.
profiling_changes_winner:
  text: "Profiling changes which point is fastest: {profiled} under {profiler}, but {unprofiled} without a profiler."
profiling_changes_winner_within:
  text: >-
    Profiling changes which point is fastest for {scope}: {profiled} under {profiler}, but {unprofiled} without a
    profiler.
unequal_work:
  text: >-
    {most} does {ratio:.1f} times the arithmetic of {least} for each {unit}. An axis that changes the work itself has no
    winner: list it under compare_within.
files_diverted:
  text: >-
    The program would have changed {files:count file}; none was touched. They are in writes.csv of {run}. Uploads and
    databases on a server are not held back.
checkpoint_file_system:
  text: >-
    A checkpoint took {checkpoint_ms:milliseconds} on the results folder's file system ({file_system}). Where the real
    ones go, it may take more or less.
mixed_gpus:
  text: The runs used different GPU models ({gpus:listed}), so a difference may be the hardware's.
runs_in_warm_up:
  text: "Warm-up had not finished in {runs:listed}: raise steps.skip."
runs_not_settled:
  text: The program had not settled in {runs:listed}, so a long run may differ.
mixed_windows:
  text: "{runs:listed} had a fixed window, which may not stand for a long run, and the others `steps: auto`."
  remedy: To rank like with like, capture them again with --rerun.
epoch_changes_winner:
  text: >-
    {by_steps} has the fastest steps in its window, but a whole epoch is shorter with {by_epoch}, once validation,
    checkpoints, its start and cached data are counted.
size_left_out:
  text: "There is no result for {size}: {cause:clause}."
whole_training_scales_worse:
  text: >-
    The efficiency is that of the steps. With validation, checkpoints and start-up, that of {size} is
    {efficiency_pct:.0f}%.
nccl_uses_sockets:
  text: NCCL used plain sockets between the nodes, and not a fast network, with {sizes:listed}.
  remedy: If the cluster has one, load the site's NCCL plug-in, and see what job.log says after `NET/`.
efficiency_near_limit:
  text: The efficiency of {size} is {efficiency_pct:.0f}% ± {error_pct:.0f}, so it may lie on either side of {enough_pct}%.
time_covered:
  text: The timed steps cover {covered_s:duration} of training. Whatever happens more rarely is not in their mean.
times_covered:
  text: >-
    Each run timed between {shortest_s:duration} and {longest_s:duration} of training. Whatever happens more rarely is
    not in its mean step.
settings_failed:
  text: "Failed, and so without a result: {settings:listed 8 ;}."
settings_unfinished:
  text: "Not finished: {settings:listed 8 ;}."
settings_without_steps:
  text: "Not ranked, since no steps were found: {settings:listed 8 ;}."
settings_of_other_work:
  text: "Not ranked, since no other trace shows the same work under the same profiler: {settings:listed 8 ;}."
settings_under_other_profiler:
  text: "Not ranked, for lack of step times under the same profiler: {settings:listed 8 ;}."
samples_unknown:
  text: >-
    The samples in a step are unknown: set samples_per_step. Without it the ranking is by step time, which ranks equal
    work only: a smaller batch has a shorter step without being faster.
ran_once:
  text: "{which} setting ran once, so noise between jobs is unmeasured, and taken to be {noise_pct:.0f}%."
  remedy: "Set repeats: 3 to measure it."
# Traces that the user brought have no config to set repeats in.
traced_once:
  text: "{which} setting ran once, so noise between jobs is unmeasured, and taken to be {noise_pct:.0f}%."
ranked_under_profiler:
  text: The ranking is of runs under {profilers:listed}, whose overhead is in their times.

# ---- A comparison (analysis/compare/)

points_not_compared:
  text: "Not compared, because the {side} side has no result for it: {points:listed 10}."
sides_differ:
  text: "The two sides differ in {what}: {base:listed} against {new:listed}."
work_differs:
  text: "A step does other work on the two sides: {base:.4g} {what} against {new:.4g}. So a shorter step need not be a gain."
compared_on_busy_node:
  text: >-
    Other jobs took the cores for {base_pct:.0f}% of the base's time and {new_pct:.0f}% of the new side's. The interval
    allows for that, so a real change can hide in it.
  remedy: Compare on a node or on cores of your own.
compared_in_warm_up:
  text: Warm-up had not finished in {runs:listed}.
compared_unsettled:
  text: The program had not settled in {runs:listed}.
slow_step_set_aside:
  text: "A lone slow step was set aside: {steps:listed}. With every step the change is {change_pct:+.1f}%."
compared_replayed_launches:
  text: These are sums of replayed launches, which compare only if both sides measured the same ones.
compared_whole_windows:
  text: Neither side marks its steps, so these are whole windows, which compare only if both did the same work.
  remedy: Name a range that occurs once a step with --key-node.
noise_unknown:
  text: There are too few steps to measure the noise, so the gate cannot trip.
sides_ran_once:
  text: Each side ran once, so noise between jobs is unmeasured, and taken to be {noise_pct:.0f}%.
rare_stall_may_be_missed:
  text: The shortest window covers {window_ms:milliseconds}. A stall that is rarer may have been missed.
causes_from_traced_runs:
  text: >-
    The change is that of the unprofiled runs. Its causes are from the runs under {profiler}, whose steps went from
    {base_ms:milliseconds} to {new_ms:milliseconds}.

# ---- Tuning and verifying (trials/, tune/, verify/)

training_compared:
  text: >-
    The training was compared over its first {steps:count step}. A short run cannot prove that the final accuracy is the
    same.
training_unchecked:
  text: The training is unchecked. {why}
gain_without_length:
  text: The training's length is unknown, so the gain leaves out the start-up.
  remedy: Set `total` to count it.
gain_lacks_pauses:
  text: The gain leaves out what never came in these runs, though the program seems to have it ({unseen:listed}).
  remedy: Raise `capture.ahead_seconds` to wait for it.
gain_depends_on_cache:
  text: Samples are faster the second time. The interval covers both that all of them stay cached and that none does.
whole_runs_in_turn:
  text: Whole runs alternated, since {why}. That is slower and less exact than taking turns.
resuming_unchecked:
  text: Whether the patched program resumes from the original's checkpoints is unchecked, since no state could be saved.
fused_lost_on_resume:
  text: An optimizer takes its settings from a checkpoint, so one that resumes from the original's is not fused.
command_changes:
  text: "The patch does not hold all of the edits. Also run the program as: {command}"
tuned_by_steps_alone:
  text: >-
    Release 0.2.0 made this tuning. It timed only the steps, and confirmed some edits of a loader that change the
    training.
  remedy: Delete tuning.json to search again.
nothing_differs:
  text: No tracked file differs from {against}, so both sides ran the same code.
request_serves_both:
  text: "Both sides got what the #SBATCH lines of {script} ask for now."
budget_ran_out:
  text: The budget ran out before {untried:listed 12}.
  remedy: A larger --budget goes on from here.

# ---- A watched job (analysis/watched/, trace/watched.py)

watch_time_limit_first:
  text: >-
    The time limit will come first, in {in_s:duration}. At this speed the training needs {short_s:duration} more than
    that, for its last {steps:count step}.
  remedy: Make sure that it saves a checkpoint by then, or ask the admins for more time.
watch_memory_limit_first:
  text: >-
    The memory limit may come first. If the memory on {host} goes on growing as it does, it will reach its
    {limit_mb:megabytes} in {in_s:duration}.
  remedy: "`profsweep analyze` says what is growing."
watch_no_probe:
  text: No Python of the job has reported. One does once it has imported PyTorch, JAX or TensorFlow.
  remedy: >-
    If the training has begun, it cannot write to this folder, or it has lost the probe: by `python -I`, a script that
    replaces LD_PRELOAD, or a container that drops the variables.
watch_no_steps:
  text: No step was seen, so the job's time cannot be divided.
  remedy: If it did train, give `watch` the function that makes a step, with --marker module:function.
watch_missing_ranks:
  text: Only {recorded} of the {ranks} ranks have left records, so a change on another rank shows only as a wait.
watch_other_jobs:
  text: >-
    These ran at the same time as the job that is shown, or are other tasks of its array. So they are taken for other
    trainings, and are left out: {jobs:listed}.
  remedy: Choose a Slurm job with --job, or watch each training into a folder of its own.
watch_other_trainings:
  text: "The job also ran other trainings at the same time. Only the longest is shown, which leaves out {processes:count rank}."
  remedy: Put `profsweep watch -o FOLDER --` before each of them.
watch_record_damaged:
  text: "{file} is damaged at line {line}, so its later records are left out."
watch_predicted_otherwise:
  text: The prediction is for the same program with other arguments.
