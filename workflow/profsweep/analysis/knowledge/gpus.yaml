# Limits of one streaming multiprocessor, by compute capability, from NVIDIA's programming guide, cuda_occupancy.h and
# libcu++'s arch_traits. What a trace says about its own device takes precedence. A capability that is not listed takes
# `reserved` and `unit` from the nearest below it, and gives an occupancy only if the trace states the threads and
# shared memory.
#   reserved   shared memory that the driver adds to each block, in bytes
#   unit       shared memory is handed out in multiples of this
capabilities:
  "5.0": {threads: 2048, blocks: 32, shared_kib: 64, reserved: 0, unit: 256}
  "5.2": {threads: 2048, blocks: 32, shared_kib: 96, reserved: 0, unit: 256}
  "6.0": {threads: 2048, blocks: 32, shared_kib: 64, reserved: 0, unit: 256}
  "6.1": {threads: 2048, blocks: 32, shared_kib: 96, reserved: 0, unit: 256}
  "7.0": {threads: 2048, blocks: 32, shared_kib: 96, reserved: 0, unit: 256}
  "7.5": {threads: 1024, blocks: 16, shared_kib: 64, reserved: 0, unit: 256}
  "8.0": {threads: 2048, blocks: 32, shared_kib: 164, reserved: 1024, unit: 128}
  "8.6": {threads: 1536, blocks: 16, shared_kib: 100, reserved: 1024, unit: 128}
  "8.7": {threads: 1536, blocks: 16, shared_kib: 164, reserved: 1024, unit: 128}
  "8.9": {threads: 1536, blocks: 24, shared_kib: 100, reserved: 1024, unit: 128}
  "9.0": {threads: 2048, blocks: 32, shared_kib: 228, reserved: 1024, unit: 128}
  "10.0": {threads: 2048, blocks: 32, shared_kib: 228, reserved: 1024, unit: 128}
  "10.1": {threads: 1536, blocks: 24, shared_kib: 228, reserved: 1024, unit: 128}  # 11.0, before CUDA 13
  "10.3": {threads: 2048, blocks: 32, shared_kib: 228, reserved: 1024, unit: 128}
  "11.0": {threads: 1536, blocks: 24, shared_kib: 228, reserved: 1024, unit: 128}
  "12.0": {threads: 1536, blocks: 24, shared_kib: 100, reserved: 1024, unit: 128}
  "12.1": {threads: 1536, blocks: 24, shared_kib: 100, reserved: 1024, unit: 128}

# Reports from before 2021 give only a GPU's name.
models:
  P100: {capability: "6.0", sm_count: 56}
  V100: {capability: "7.0", sm_count: 80}
  T4: {capability: "7.5", sm_count: 40}
  A100: {capability: "8.0", sm_count: 108}

# Sampled counters that get a column beside the estimates. Newer versions of nsys add a unit in brackets.
counters:
  counter_tensor_active_pct: ['^Tensor Active( \[Throughput %\])?$']
  counter_sm_active_pct: ['^SMs? Active( \[Throughput %\])?$']
  counter_warps_in_flight_pct: ['^Compute Warps in Flight( \[Throughput %\])?$']

# Older versions name no unit. All their counters but the clocks are shares of the most that the GPU can do.
counter_units:
  "%": ['%\]$', '(Throughput|Bandwidth|Active|Issue|in Flight|Active SMs|(User|Protocol) Data)$']
  Hz: ['Clock Frequency$']
