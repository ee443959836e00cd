# Sound files that profsweep does not read. They are looked for once a file has been refused. `content` is a regular
# expression for the first mebibyte, after any gzip, and `name` one for the file's name. The first entry that fits wins.
- is: a database of rocprofv3 (rocpd)
  content: '\ASQLite format 3.*rocpd_(info_agent|kernel_dispatch)'
  instead: Convert it with `rocpd convert -i FILE --output-format csv`, and give the folder that this makes.
- is: a database of rocmProfileData (rpd)
  content: '\ASQLite format 3.*rocpd_op\b'
  instead: &rocprofv3 Record again with `rocprofv3 --kernel-trace --hip-runtime-trace --marker-trace --output-format csv`.
- is: a part of rocprofv3's output that has no kernels
  content: '\A"?(Guid"?,"?)?(Domain"?,"?Function|Kind"?,"?Direction|Node_Id"?,"?Logical_Node_Id)'
  instead: Give its folder, or the *_kernel_trace.csv beside it. Record with --kernel-trace if there is none.
- is: rocprofv3's counters
  content: '\A[^\n]*Counter_Name"?,"?Counter_Value'
  instead: *rocprofv3
- is: the output of rocprof 1 or 2
  content: '\A"?(Index"?,"?KernelName|Dispatch_ID"?,"?GPU_ID)'
  instead: *rocprofv3
- is: a summary by rocprof
  content: '\A"?Name"?,"?Calls"?,"?(TotalDurationNs|TOTAL_DURATION)'
  instead: Give the *_kernel_trace.csv or *_results.json of the same capture.
- is: a summary by `nsys stats`
  content: '\A(Generating SQLite|Processing \[|"?(Time ?\(%\)|Start ?\(ns\))"?,)'
  instead: Give the .nsys-rep that it was made from.
- is: a database of nvprof
  content: '\ASQLite format 3.*CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL'
  instead: NVIDIA has replaced nvprof. Record again with profiler `nsys`.
- is: a summary by Nsight Compute, or its text for reading
  content: '(?m)^"Process ID","Process Name",[^\n]*Invocations|^ *Section: GPU Speed Of Light'
  instead: Give the .ncu-rep, or the table of `ncu --import FILE --page raw --csv`.
- is: a log with a table of Nsight Compute in it
  content: '\n"ID","Process ID",'
  instead: Give it a name that ends in .csv.
- is: text in UTF-16, as PowerShell writes it
  content: '\A\xff\xfe.\x00'
  instead: Save it as UTF-8.
- is: the shortened copy of an XProf trace that JAX writes for browsers
  content: '\A\{[^\[]{0,100}"highres-ticks"'
  instead: Give the *.xplane.pb beside it, or its folder.
- is: one of the views that XProf keeps of a trace
  name: '\.(overview_page|input_pipeline|kernel_stats|tensorflow_stats|op_stats|hlo_proto)\.pb$|\.memory_profile\.json\.gz$'
  instead: Give the *.xplane.pb beside it, or its folder.
- is: a log of TensorBoard
  name: '\.tfevents\.'
  instead: It has no trace. A profile lies in plugins/profile beside it, as *.xplane.pb, or in a *.pt.trace.json.
- is: a Perfetto trace
  name: '\.(pftrace|perfetto-trace)(\.gz)?$|^perfetto-trace.*\.proto$'
  instead: Open it in Perfetto. If rocprofv3 wrote it, record again with `--output-format csv`.
- is: an OTF2 archive
  name: '\.otf2$'
  instead: Open it in Vampir or ViTE. If rocprofv3 wrote it, record again with `--output-format csv`.
- is: a profile of speedscope or py-spy
  content: 'speedscope\.app/file-format-schema'
  instead: &ours It has no operators or kernels. `profsweep run -- COMMAND` records those, and the time of each line.
- is: a trace of VizTracer
  content: '"cat": ?"(fee|FEE)"'
  instead: *ours
- is: a profile of cProfile
  content: '\A[{\xfb][)\xa9]\x03[zaZ\xfa\xda]'
  instead: *ours
- is: an execution trace of PyTorch, which has no times
  content: '\A\s*\{\s*"schema": ?"[^"]*",.{0,400}"nodes"'
  instead: Give the trace that the profiler itself wrote, by export_chrome_trace.
- is: a model or checkpoint
  name: '\.(pt|pth|ckpt|safetensors|onnx|keras)$'
  instead: To profile its training, use `profsweep run -- COMMAND`.
- is: an archive, or compressed with something other than gzip
  content: '\A(PK\x03\x04|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar)'
  instead: Unpack it, and give the trace or folder inside.
