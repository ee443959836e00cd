# The parts of the findings' advice that differ between frameworks. Keras counts as its backend.

# Names of kernels, operators and ranges that give a brought trace's framework away. The first that any name has wins,
# since TensorFlow and PyTorch can run XLA too. Patterns are regular expressions and ignore case.
frameworks:
  torch: ['at::native', '^aten::', '^triton_(poi|red|per|tem)_', '^Optimizer\.step#']
  tensorflow: ['tensorflow::', 'EigenMetaKernel', '_GPU_DT_', '^(EagerExecute|ExecutorState::|IteratorGetNext)']
  jax: ['^Xla(Module|Op)', '^(TSL:)?Pjit', '^jit[_(]', '^(loop|input|wrapped|gemm)_\w*fusion', '^wrapped_']

words:
  fusing:
    torch: torch.compile (mode='reduce-overhead' adds CUDA graphs), or a fused optimizer
    jax: or one jax.jit around the whole step, with lax.scan in place of loops in Python
    tensorflow: or tf.function(jit_compile=True) around the whole step, which in Keras is compile(jit_compile=True)
  moving_data:
    torch: Look for contiguous(), cat(), and casts back and forth between precisions.
    jax: >-
      Look for concatenate, transpose, and casts back and forth between precisions. Donate the step's state with
      donate_argnums, so that it is not copied.
    tensorflow: Look for concat, transpose, and casts back and forth between precisions. jit_compile=True fuses many away.
  mixed_precision:
    torch: "Train in mixed precision: torch.autocast, or Lightning's precision=."
    jax: "Train in mixed precision: give the layers dtype=jnp.bfloat16, and keep the parameters in float32."
    tensorflow: "Train in mixed precision: keras.mixed_precision.set_global_policy('mixed_float16')."
  tf32:
    torch: torch.set_float32_matmul_precision('high')
    jax: jax_default_matmul_precision='tensorfloat32'
    tensorflow: tf.config.experimental.enable_tensor_float_32_execution(True)
  layout:
    torch: model.to(memory_format=torch.channels_last), and the same for each batch
    jax: NHWC in the convolutions' dimension_numbers, in half precision
    tensorflow: data_format='channels_last', in half precision
  choosing_kernels:
    torch: another precision, or torch.backends.cudnn.benchmark = True
    jax: another precision
    tensorflow: another precision
  communicating:
    torch: >-
      Do more work between exchanges, with a larger batch or gradient accumulation under no_sync(). Let them overlap the
      backward pass (DDP's bucket_cap_mb, async_op=True), or send gradients in bf16.
    jax: >-
      Do more work between exchanges, with a larger batch or gradient accumulation. Let them overlap the compute, with
      --xla_gpu_enable_latency_hiding_scheduler=true in XLA_FLAGS, and check that no array is sharded anew in each step.
    tensorflow: >-
      Do more work between exchanges, with a larger batch or gradient accumulation. Let them overlap the backward pass,
      with bytes_per_pack in the strategy's CommunicationOptions.
  pinning:
    torch: Pin the host memory (pin_memory=True) and copy with non_blocking=True.
    jax: Call jax.device_put on the next batch before this one's step is over.
    tensorflow: End the tf.data pipeline with tf.data.experimental.prefetch_to_device.
  between_gpus:
    torch: " Prefer DistributedDataParallel to DataParallel."
    jax: ""
    tensorflow: ""
  synchronising:
    torch: item(), cpu(), nonzero(), synchronize()
    jax: float(), print(), device_get(), block_until_ready()
    tensorflow: numpy(), float(), print()
  preparing:
    torch: in a DataLoader's workers or a thread
    jax: in a loader's workers or a thread
    tensorflow: in a tf.data pipeline
  loading:
    torch: ""
    jax: >-
      Load batches in the background: in a thread or a loader's workers, or with prefetch at the end of a tf.data
      pipeline, or with workers for Keras's PyDataset. If that does not help, decode ahead of time.
    tensorflow: >-
      Load batches in the background: end a tf.data pipeline with prefetch and give its map
      num_parallel_calls=tf.data.AUTOTUNE, or give Keras's PyDataset workers. If that does not help, decode ahead of
      time, or use cache.
  using_gpus:
    torch: Start a process for each GPU, with DistributedDataParallel and a launcher
    jax: Shard the batch over all GPUs, with jax.sharding
    tensorflow: Train under tf.distribute.MirroredStrategy
  seeing_shapes:
    torch: "Capture with torch: {record_shapes: true} to see the shapes."
    jax: The trace has no shapes.
    tensorflow: The trace has no shapes.
  fixing_shapes:
    torch: Pad the inputs to a few fixed shapes, or give torch.compile dynamic=True.
    jax: Pad the inputs to a few fixed shapes, and make the jitted function once, outside the loop.
    tensorflow: Pad the inputs to a few fixed shapes, or give tf.function an input_signature.
