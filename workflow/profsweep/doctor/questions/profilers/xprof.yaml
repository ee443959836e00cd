- check: xprof
  run: (package_version jax 2>/dev/null) || package_version tensorflow
  remedy: Activate the environment with JAX or TensorFlow in `setup`. For a PyTorch program, use profiler `torch`.
