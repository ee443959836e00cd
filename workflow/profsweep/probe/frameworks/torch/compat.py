"""PyTorch's private names, and the public ones that only some versions have. The oldest version is 1.13."""

from ...names import Field, Name

# torch.compile
DYNAMO = "torch._dynamo"
OPTIMIZE = Name("torch._dynamo:optimize")
SKIP_CODE = Name("torch._dynamo:eval_frame.skip_code")
COUNTERS = Name("torch._dynamo:utils.counters")
GUARD_FAILURES = Name("torch._dynamo:utils.guard_failures")
DISABLE = Name("torch:compiler.disable", "torch._dynamo:disable")
IS_TRACED = Name("torch:compiler.is_dynamo_compiling", "torch._dynamo:is_compiling")
IS_COMPILING = Name("torch:compiler.is_compiling", "torch._dynamo:is_compiling")
"""Unlike the one above, true on every thread while anything is being compiled or exported."""

# Modules and tensors
MODULE_CALL = Name("torch:nn.Module._call_impl")
MODULE_APPLY = Name("torch:nn.Module._apply")
TENSOR_VERSION = Field("_version")
TREE_MAP = Name("torch.utils._pytree:tree_map")

# In recent versions, a capture may be ended with this in place of `capture_end`.
END_CAPTURE_EARLY = Name("torch:cuda.CUDAGraph.capture_end_pre", is_optional=True)

SCHEDULER = Name("torch:optim.lr_scheduler.LRScheduler", "torch:optim.lr_scheduler._LRScheduler")

# Mixed precision
GRAD_SCALER = Name("torch:amp.GradScaler", "torch:cuda.amp.GradScaler")
FP32_PRECISION = Name("torch:backends.cuda.matmul.fp32_precision", since="2.9")
LOSS_SCALE = Field("_scale")
AUTOCAST_IS_ON = Field("_enabled")

# The DataLoader's iterator
ITERATOR = Name("torch.utils.data.dataloader:_BaseDataLoaderIter")
NEXT_INDEX = Name("torch.utils.data.dataloader:_BaseDataLoaderIter._next_index")
RESET = Name("torch.utils.data.dataloader:_BaseDataLoaderIter._reset")
MAP_FETCHER = Name("torch.utils.data._utils.fetch:_MapDatasetFetcher")
STREAM_FETCHER = Name("torch.utils.data._utils.fetch:_IterableDatasetFetcher")
TASKS = Field("_task_info")
DATA_QUEUE = Field("_data_queue")
WORKERS_SEED = Field("_base_seed")
DATASET = Field("_dataset")
SAMPLER = Field("_index_sampler")
SAMPLERS_ITERATOR = Field("_sampler_iter")

# Several ranks
WORK = Name("torch:distributed.Work", "torch._C._distributed_c10d:Work")
BROADCAST_BUFFERS = Name("torch:distributed._broadcast_coalesced")
GROUPS = Name(
    "torch:distributed.distributed_c10d._world.pg_group_ranks", "torch:distributed.distributed_c10d._pg_group_ranks"
)
BACKWARD_PASS_ID = Name("torch:_C._current_graph_task_id", since="2.0")
ENGINE = Name("torch:autograd.Variable._execution_engine")

# Checkpoints to which each rank writes its part
SHARDED = "torch.distributed.checkpoint"
SHARDED_SAVES = [Name(f"{SHARDED}:{name}", is_optional=True) for name in ("save", "async_save")]

# The profiler
PROFILER_IS_ON = Name("torch:autograd._profiler_enabled")
PREPARE_TRACE = Name("torch:autograd.profiler.profile._prepare_trace")
BEGIN_RANGE = Name("torch:_C._autograd._record_function_with_args_enter")
END_RANGE = Name("torch:_C._autograd._record_function_with_args_exit")
DISTRIBUTED_INFO = Field("_get_distributed_info")

# Memory snapshots
WHEN_CUDA_STARTS = Name("torch:cuda._lazy_call")
RECORD_ALLOCATIONS = Name("torch:cuda.memory._record_memory_history", since="2.1")
DUMP_SNAPSHOT = Name("torch:cuda.memory._dump_snapshot", since="2.1")
