# An anemoi config for cpu.yaml: anemoi's own default, shrunk until a CPU can train it on random.zarr.
defaults:
  [data: zarr, dataloader: native_grid, diagnostics: evaluation, system: example, graph: multi_scale, model: gnn,
   task: forecaster, training: single, _self_]
config_validation: true

model:
  num_channels: 32
  processor: {num_layers: 2}
graph:
  nodes:
    hidden:
      node_builder: {resolution: 2}
training: {precision: 32-true}
dataloader:
  num_workers: {training: 1, validation: 1}
  pin_memory: false
system:
  input: {dataset: random.zarr, graph: null}
  output: {root: output}
  hardware: {accelerator: cpu}
diagnostics:
  log:
    mlflow: {enabled: false, tracking_uri: null}
  plot: {callbacks: []}
