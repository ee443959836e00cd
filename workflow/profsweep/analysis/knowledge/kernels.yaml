# What a kernel is, from its name. In each list the first rule that matches wins. Patterns are regular expressions
# and ignore case. `function` patterns see the name without template and call arguments, unless it is a mere wrapper
# such as cutlass::Kernel<...>; `name` patterns see all of it. These labels are model-labelled from names, not
# measured with hardware counters.

# `tensor_cores` here settles the question. Without it, the next list does.
families:
  - id: collective
    family: communication
    tensor_cores: "no"
    function: ['^nccl', '[nr]ccl\w*kernel', '^mscc?l', 'mscclpp', 'nvshmem', 'cross_device_reduce', 'userbuffers_',
               '(one|two)_?shot_?all_?reduce', 'multimem_all_', '(^|::)(intra|inter)_?node(_ll|_low_latency)?::',
               'all_?(to|2)_?all', '(^|[_:])a2a([_:]|$)', '(^|::)(hybrid_ep|pplx)::', '(^|::)Ep(Dispatch|Combine)']
    why: >-
      NCCL, RCCL, MSCCL and NVSHMEM; the peer-to-peer reductions of vLLM, Transformer Engine and PyTorch; and the
      all-to-all kernels that carry tokens between experts, as DeepEP's do under any of its names

  - id: triton-copy
    family: data_movement
    tensor_cores: unknown
    function: ['^triton_poi_fused(_+(clone|cat|copy|to_copy|transpose|permute|view|stack))+_*\d*$']
    why: Inductor names a kernel after the operators in it. A Triton name never settles the use of tensor cores
  - {id: triton-pointwise, family: elementwise, tensor_cores: unknown, function: ['^triton_(poi|for)_']}
  - {id: triton-reduction, family: reduction, tensor_cores: unknown, function: ['^triton_(red|per|spl)_']}
  - {id: triton-attention, family: attention, tensor_cores: unknown, function: ['^triton_.*(attention|attn)']}
  - {id: triton-convolution, family: convolution, tensor_cores: unknown, function: ['^triton_tem_.*convolution']}
  - {id: triton-template, family: matmul, tensor_cores: unknown, function: ['^triton_(tem_|b?mm)']}
  - {id: triton, family: fused, tensor_cores: unknown, function: ['^triton_']}

  - id: layout
    family: layout_conversion
    tensor_cores: "no"
    function: ['(^|::|\d)n[cdhw]{3,4}_?(to|2)_?(folded)?n[cdhw]{3,4}', 'transpose_[cnhw]{4}2[cnhw]{4}', '^batched_transpose_',
               'nhwcAddPadding', 'nchwAddPadding', 'tensorTransformGeneric', 'SwapDimension\dAnd\d']
    why: cuDNN, MIOpen and TensorFlow convert between NCHW and NHWC around a convolution
  - id: kv-cache
    family: data_movement
    tensor_cores: "no"
    function: ['reshape_and_cache', 'concat_and_cache', 'copy_blocks', 'append_?paged']
    why: They only fill the cache of attention, though some have "flash" in their names

  - id: attention-helper
    family: attention
    tensor_cores: "no"
    name: ['flash_bwd_(dot_do_o|convert_d|clear_d)', 'splitkv_combine', 'FlashAttn(Fwd)?Combine', 'merge_?(attn_)?states',
           'FlashAtt(n|ention)(Bwd|Backward)(Pre|Post)process', 'FlashAttentionForwardCombine', 'flash_fwd_combine',
           '(attn|flash)_?bwd_(pre|post)process', 'prepare_varlen', 'fmha_bwd_(dot_do_o|convert_dq|odo|dq_convert)',
           'fmhaReduction',
           'compute_dot_do_o', 'fusion::(convert_dq|rearrange_n_convert)', 'paged_attention_v[12]_']
    why: Row sums, casts and merges around flash attention, and vLLM's scalar decoding kernel
  - id: attention
    family: attention
    function: ['flash', 'fmha', 'sdpa', 'attention', '(^|[_:])attn', '^bwd_kernel_d[kq]', '(^|[_:])mha_', 'Batch(Prefill|Decode)']

  - id: split-k-reduction
    family: reduction
    tensor_cores: "no"
    function: ['splitKreduce', 'ReduceSplitK', 'split_k_kernel', 'reduce_wgrad', 'PostGSU']
    why: Adds up the partial results of a split matrix product, and carries that product's traits in its name
  - id: convolution-helper
    family: convolution
    tensor_cores: "no"
    function: ['compute\w*Offsets', 'winograd(Forward|Wgrad)', 'generateWinograd', '(^|::)im2[cd]', 'col2im', 'vol2col', 'col2vol',
               'fft2d_[rc]2[rc]', 'flip_filter', 'pointwise_mult_and_sum_complex', 'init_device_workspace']
  - id: convolution
    family: convolution
    function: ['conv(?!er)', 'fprop', '[dw]grad', '\d*[sh]\d*cudnn', 'implicit_?gemm', '^igemm_', 'winograd', 'gcgemm']
  - id: matmul
    family: matmul
    function: ['(?<!fb)gemm', 'gemv', '^nvjet', 'Cijk_A', 'matmul', 'marlin', 'machete', '(^|:)dot_kernel', 'fused_moe', 'wvSplitK',
               '^bmm_\w+_t\d+x\d+x\d+', '^bmm_(Mx)?E\dm\d']

  - id: normalisation
    family: normalisation
    tensor_cores: "no"
    function: ['(batch|layer|group|instance|rms|weight)_?norm', '(^|[_:])(bn|ln)_(fw|bw)', 'RowwiseMoments', 'GammaBeta',
               'ComputeFusedParams', 'ComputeInternalGradients', 'cuComputeGradInput', 'ComputeBackwardFusedParams']
  - {id: softmax, family: softmax, tensor_cores: "no", function: ['softmax']}
  - id: optimizer
    family: optimizer
    tensor_cores: "no"
    function: ['multi_tensor_apply', 'adam', 'lamb_', 'fused_sgd', 'Apply(Momentum|RMSProp|GradientDescent)', 'amp_update_scale']
  - {id: embedding, family: embedding, tensor_cores: "no", function: ['embedding', 'compute_grad_weight', 'sum_and_scatter']}
  - {id: pooling, family: pooling, tensor_cores: "no", function: ['pool(?!ed)', 'upsample', 'grid_sampler']}
  - {id: loss, family: loss, tensor_cores: "no", function: ['loss', 'criterion', 'cross_?entropy']}
  - {id: random, family: random, tensor_cores: "no", function: ['distribution_', 'dropout', 'random', 'curand', 'randperm']}
  - {id: sort, family: sort, tensor_cores: "no", function: ['sort', 'topk', 'radix']}
  - {id: fft, family: fft, tensor_cores: "no", function: ['fft']}

  - id: copy
    family: data_movement
    tensor_cores: "no"
    function: ['CatArrayBatchedCopy', 'transpose', 'permute', 'concat', 'copy', '^memcpy', '(^|:)(roll|flip)_', 'SubTensorOpWithCast',
               'SubTensorOpWithSubTensor', 'convertTensor']
    name: ['elementwise_kernel.*(copy_kernel|copy_device_to_device)']
    why: PyTorch copies, casts and makes tensors contiguous with an element-wise kernel
  - id: indexing
    family: indexing
    tensor_cores: "no"
    function: ['index(?!$)', '_indices', 'gather', 'scatter', 'bucketize', 'DeviceSelect', 'DeviceCompact', 'triu_tril']
  - id: elementwise
    family: elementwise
    tensor_cores: "no"
    function: ['elementwise', 'EigenMetaKernel', 'SubTensorOpWith', 'scalePackedTensor', 'op_generic_tensor', 'epilogue::impl',
               'act_and_mul', 'rotary', 'gelu', 'relu', 'silu', 'BiasN', 'fill', 'memset', '_GPU_DT_', 'Op\ddTensor']
  - {id: reduction, family: reduction, tensor_cores: "no", function: ['reduc(e|tion)', 'scan', 'cumsum', 'lpnorm', 'nrm2', 'cub::']}
  - id: compiler-fusion
    family: fused
    function: ['(^|_)fusion(_|$)', '^fused_', 'nvfuser', 'CudaCodeGen', '^wrapped_']
    why: XLA, nvFuser and TorchScript

# Patterns see the whole name. A kernel that none matches is unknown.
tensor_cores:
  - id: scalar-fma
    uses: "no"
    name: ['_[fdh]fma(2)?_', '_simt_', '(OpClass|Mma)Simt', 'fmha_cutlass[FB]_(f32_\w+_sm[567]|\w+_sm50)']
    why: cuBLAS calls its plain FP32 kernels xmma too, and marks them ffma
  - id: mma-instruction
    uses: "yes"
    name: ['tensor_?op(?!erat)', '(?<![a-z])(h|i|d|w|wg|g|u|q)mma', 'mma_sync', 'tcgen05', 'tensor\d+x\d+x\d+', 'warpgroupsize',
           '(?<![a-z0-9])[hsicdz](884|1684|1688|8816|16816|16832|161616)', 'MmaMultistage', 'ImplicitGemmMultistage',
           'SM(8|9|10|12)\d_\d+x\d+x\d+_', 'Sm(90|10\d|12\d)Tma']
    why: The name gives the matrix instruction or its shape
  - id: xmma-reduced-precision
    uses: "yes"
    name: ['xmma_\w*?_(tf32|b?f16|e[45]m[23]|i8)']
    why: cuBLAS and cuDNN kernels with inputs narrower than FP32
  - {id: xmma-fp32, uses: "no", name: ['xmma_\w*?_f32f32_f32f32']}
  - {id: nvjet, uses: "yes", name: ['^nvjet_'], why: cuBLAS on Hopper and Blackwell}
  - id: trtllm-gen
    uses: "yes"
    name: ['^(bmm|gemm)_\w+_m\d+x\d+x\d+', '^(bmm|gemm)_\w*E\dm\d']
    why: TensorRT-LLM's generated kernels for Blackwell. `m128x8x32` is the shape of the matrix instruction
  - id: flash-attention
    uses: "yes"
    name: ['flash_(fwd|bwd)', 'FlashAtt(n|ention)(Fwd|Bwd|Forward|Backward)', 'fmha', 'native_sdpa', 'flash::compute_',
           'BatchPrefill', 'AttentionKernel<cutlass']
  - id: tensor-core-library
    uses: "yes"
    name: ['marlin', 'machete', 'deep_gemm', 'first_layer_(fwd|wgrad)', 'dgrad_1x1_stride_2x2', 'conv2d_c1_k1', 'direct_group']
  - id: amd-matrix-cores
    uses: "yes"
    name: ['Cijk_\w*_MI\d+x\d+', 'xdl', 'mfma', '^igemm_\w+_gtcx']
    why: Tensile names its matrix instruction MI; Composable Kernel and MIOpen call them XDL
  - id: narrow-product
    uses: "yes"
    name: ['^(?=.*(fp[48]|e4m3|e5m2|e2m1)).*gemm_?(kernel|universal)']
    why: Only tensor cores multiply in eight bits or four
  - id: scalar-library
    uses: "no"
    name: ['(?<![a-z])[sdhcz]gemm', 'gcgemm', '[_:][sh]cudnn', 'gemv', 'gemmSN', 'gemmk1', 'dot_kernel', 'convolve_', 'Cijk_',
           '[dw]grad\w*_engine', 'conv_depthwise', 'naive_conv', 'Sp3AsmConv', 'wvSplitK']
    why: Library kernels that predate tensor cores, or whose shapes cannot use them

# The type of the inputs, in order of precedence; of two, the narrower. UE4M3 is the type of a block's scale and not of
# the inputs. TensorRT-LLM's attention gives its output's type after an O, and cuBLAS gives FP4 as `o`.
precision:
  # cuDNN's attention kernels say f16 for both 16-bit types.
  "": ['sdpa_\w*_f16(_|$)']
  fp4: ['(?<!O)e2m1', 'fp4', '^nvjet_(sm\d+_)?o', 'ue\dm\dxf4']
  fp8: ['(?<![UO])e4m3', 'e5m2', 'fp8', 'float8', '^nvjet_(sm\d+_)?[qr]', 'Cijk_\w{4}_\w{4}_(F8|B8)']
  bf16: ['bf16', 'bfloat16', '^nvjet_(sm\d+_)?t', 'Cijk_\w{4}_\w{4}_B']
  tf32: ['tf32', 'tfloat32', 'tensorop_s1688(gemm|fprop|[dw]grad)_(?!f16)', 'Cijk_\w{4}_\w{4}_S_MX_']
  fp16: ['fp16', '(?<![a-z])f16', 'half', 'hgemm', '_h(884|1688|16816)', 'hmma', 'hcudnn', '^nvjet_(sm\d+_)?h', 'Cijk_\w{4}_\w{4}_H']
  int8: ['i8i8', '_i8816', '_i16832', 'imma', 'int8(?!_t)', 'Cijk_\w{4}_\w{4}_I8']
  fp64: ['dgemm', '_d884', 'f64', 'Cijk_\w{4}_\w{4}_D', '^[^(]*?<double']
  fp32: ['[sc]gemm', 'scudnn', 'f32', 'fp32', '^nvjet_(sm\d+_)?s', 'Cijk_\w{4}_\w{4}_S', '[<, _]float\b']

# Work that tensor cores could do, and work that only moves data.
eligible: [matmul, convolution, attention]
moves_data: [layout_conversion, data_movement]
