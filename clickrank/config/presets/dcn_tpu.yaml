# Model Garden's DCN for Criteo's Terabyte logs on a TPU: days 0 to 22 train, and day 23 evaluates.
features:
  dense:
    scaling: reference
    buckets: none
  categorical:
    encoding: hex_modulo
    modulo: 10000000
    min_count: 1
window:
  train_days: 23
model:
  linear: false
  interaction: cross
  embedding_dim: 64
  embedding_stddev: null
  bottom_mlp: [512, 256, 64]
  top_mlp: [1024, 1024, 512, 256, 1]
  concat_dense: true
  embedding_layer: partial_tpu
training:
  strategy: tpu
  batch_size: 16384
  epochs: 1
  steps_per_execution: 1000
  table_gradients: mean
  anneal: 0
  embedding_optimizer:
    name: sgd
    learning_rate: 1.25
    schedule: {warmup_steps: 8000, decay_start: 70000, decay_steps: 30000, exponent: 2, floor: 0.01}
  dense_optimizer:
    name: adam
    learning_rate: 0.001
