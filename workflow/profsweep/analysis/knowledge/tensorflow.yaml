# The types of TensorFlow's and XLA's operators, in the words of host.yaml. A pattern is matched against the operator's type alone,
# since a node is named after its layer: `conv2d/BiasAdd` is no convolution. The first label that matches wins, and a
# type that none matches is tried against host.yaml.
operator_types:
  communication: ['^(Horovod|Nccl|Collective)', '^(psum|pmax|pmin|ppermute)', 'all_(reduce|gather|to_all)', 'reduce_scatter']
  convolution: ['Conv[23]D', '^Conv$']
  matmul: ['MatMul', '^Einsum$', '^CudnnRNN', '^BlockLSTM', '^dot(_general)?$', 'gemm', '^cublas']
  normalisation: ['BatchNorm', '^LRN']
  loss: ['CrossEntropy', '^L2Loss$', '^CTCLoss']
  embedding: ['^ResourceGather$', '^SparseSegment']
  optimizer: ['^(Resource)?(Sparse)?Apply[A-Z]']
  random: ['^(Stateless)?(Random|TruncatedNormal)', 'threefry']
  fused: ['^_?Xla', 'fusion(_\d+)?$', '^wrapped_']
  # Unlike PyTorch's, these make a copy.
  data_movement: ['^(_(Host)?(Send|Recv)|_EagerConst|Cast|Transpose|Concat(V2)?|Pack|Unpack|Tile|(Strided)?Slice(Grad)?|SplitV?)$']
  view: ['^(_Arg|_Retval|NoOp|Identity|IdentityN|Const|ShapeN?|ExpandDims|ReadVariableOp|VarHandleOp|Switch|Merge)$']
  allocation: ['^(Fill|ZerosLike|OnesLike)$']
  elementwise: ['^(AddV2|AddN|BiasAdd|RealDiv|DivNoNan|Square|SquaredDifference|Select(V2)?|(Not)?Equal|(Less|Greater)(Equal)?)$',
                '^Assign(Add|Sub)?VariableOp$']
  reduction: ['^BiasAddGrad$', '^reduce(_(sum|max|min|prod))?$']
