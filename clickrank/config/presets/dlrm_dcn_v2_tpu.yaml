# MLPerf's DLRM-DCNv2 for the multi-hot Terabyte logs on a TPU. A column's tokens are separated by commas.
data:
  columns:
    - {name: label, kind: label}
    - {name: I1, kind: dense}
    - {name: I2, kind: dense}
    - {name: I3, kind: dense}
    - {name: I4, kind: dense}
    - {name: I5, kind: dense}
    - {name: I6, kind: dense}
    - {name: I7, kind: dense}
    - {name: I8, kind: dense}
    - {name: I9, kind: dense}
    - {name: I10, kind: dense}
    - {name: I11, kind: dense}
    - {name: I12, kind: dense}
    - {name: I13, kind: dense}
    - {name: C1, kind: multi_hot, max_length: 3}
    - {name: C2, kind: multi_hot, max_length: 2}
    - {name: C3, kind: multi_hot, max_length: 1}
    - {name: C4, kind: multi_hot, max_length: 2}
    - {name: C5, kind: multi_hot, max_length: 6}
    - {name: C6, kind: multi_hot, max_length: 1}
    - {name: C7, kind: multi_hot, max_length: 1}
    - {name: C8, kind: multi_hot, max_length: 1}
    - {name: C9, kind: multi_hot, max_length: 1}
    - {name: C10, kind: multi_hot, max_length: 7}
    - {name: C11, kind: multi_hot, max_length: 3}
    - {name: C12, kind: multi_hot, max_length: 8}
    - {name: C13, kind: multi_hot, max_length: 1}
    - {name: C14, kind: multi_hot, max_length: 6}
    - {name: C15, kind: multi_hot, max_length: 9}
    - {name: C16, kind: multi_hot, max_length: 5}
    - {name: C17, kind: multi_hot, max_length: 1}
    - {name: C18, kind: multi_hot, max_length: 1}
    - {name: C19, kind: multi_hot, max_length: 1}
    - {name: C20, kind: multi_hot, max_length: 12}
    - {name: C21, kind: multi_hot, max_length: 100}
    - {name: C22, kind: multi_hot, max_length: 27}
    - {name: C23, kind: multi_hot, max_length: 10}
    - {name: C24, kind: multi_hot, max_length: 3}
    - {name: C25, kind: multi_hot, max_length: 1}
    - {name: C26, kind: multi_hot, max_length: 1}
features:
  dense:
    scaling: reference
    buckets: none
  categorical:
    encoding: vocabulary
    min_count: 1
window:
  train_days: 23
model:
  linear: false
  interaction: multi_layer_dcn
  embedding_dim: 64
  embedding_stddev: null
  bottom_mlp: [512, 256, 64]
  top_mlp: [1024, 1024, 512, 256, 1]
  concat_dense: false
  embedding_layer: tpu
  dcn:
    layers: 3
    rank: 512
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
