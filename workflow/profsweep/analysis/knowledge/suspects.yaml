# The debugging aids that the probe looks for: what each does to a training, and how to turn it off.
anomaly_detection:
  does: Anomaly detection is on, so every operator saves a traceback and every gradient is searched for NaN.
  remedy: Remove set_detect_anomaly(True), `with detect_anomaly()`, or the Trainer's detect_anomaly=True.
torch_profiler:
  does: PyTorch's profiler is on for the whole training, and records every operator.
  remedy: Remove the profiler, or give it a schedule that ends.
tracemalloc:
  does: tracemalloc is on, and notes every allocation that Python makes.
  remedy: Do not start tracemalloc, and unset PYTHONTRACEMALLOC.
python_tracer:
  does: A debugger, coverage or a profiler such as cProfile follows every call in Python.
  remedy: Run the training without it.
CUDA_LAUNCH_BLOCKING:
  does: CUDA_LAUNCH_BLOCKING is set, so the host waits for every kernel.
  remedy: Unset CUDA_LAUNCH_BLOCKING.
HIP_LAUNCH_BLOCKING:
  does: HIP_LAUNCH_BLOCKING is set, so the host waits for every kernel.
  remedy: Unset HIP_LAUNCH_BLOCKING.
PYTORCH_NO_CUDA_MEMORY_CACHING:
  does: PYTORCH_NO_CUDA_MEMORY_CACHING is set, so every tensor is allocated and freed by the driver.
  remedy: Unset PYTORCH_NO_CUDA_MEMORY_CACHING.
TORCH_DISTRIBUTED_DEBUG:
  does: TORCH_DISTRIBUTED_DEBUG is DETAIL, so the ranks compare notes before every collective.
  remedy: Unset TORCH_DISTRIBUTED_DEBUG.
jax_debug_nans:
  does: jax_debug_nans is on, so every result is fetched and searched for NaN.
  remedy: Turn jax_debug_nans off.
jax_debug_infs:
  does: jax_debug_infs is on, so every result is fetched and searched for infinities.
  remedy: Turn jax_debug_infs off.
jax_disable_jit:
  does: jax_disable_jit is on, so every operator runs by itself.
  remedy: Turn jax_disable_jit off.
jax_check_tracer_leaks:
  does: jax_check_tracer_leaks is on, so functions are traced again at every call.
  remedy: Turn jax_check_tracer_leaks off.
