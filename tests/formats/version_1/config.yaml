format_version: 1
name: clickrank
preset: dcn_v2
workdir: .
data:
  path: /srv/ctr/logs
  columns:
  - name: click
    kind: label
    threshold: null
    width: 1
    separator: ','
    max_length: 16
    whole_numbers: false
  - name: price
    kind: dense
    threshold: null
    width: 1
    separator: ','
    max_length: 16
    whole_numbers: false
  - name: site
    kind: categorical
    threshold: null
    width: 1
    separator: ','
    max_length: 16
    whole_numbers: false
  - name: ad <id>
    kind: categorical
    threshold: null
    width: 1
    separator: ','
    max_length: 16
    whole_numbers: false
  - name: tags
    kind: multi_hot
    threshold: null
    width: 1
    separator: '|'
    max_length: 3
    whole_numbers: false
  - name: weight
    kind: weight
    threshold: null
    width: 1
    separator: ','
    max_length: 16
    whole_numbers: false
  - name: region
    kind: slice
    threshold: null
    width: 1
    separator: ','
    max_length: 16
    whole_numbers: false
  max_bad_fraction: 0.01
  format: auto
  delimiter: null
  header: null
  skip_lines: null
  encoding: null
  quotes: true
  short_rows: bad
  index_column: null
  labelled: null
  decimal: null
  thousands: null
window:
  pattern: (?:^|/)day[_-]?(\d+)|(?<![0-9a-f])(20\d\d[-/_]?[01]\d[-/_]?[0-3]\d)(?!\d)
  marker: null
  train_days: 7
  skip: []
  max_age_hours: null
  eval_fraction: 0.14285714285714285
checks:
  max_volume_ratio: 3.0
  max_click_rate_ratio: 1.5
  max_missing_change: 0.25
  max_unknown_rise: 0.4
  max_drift: 0.3
  ignore: []
features:
  dense:
    scaling: log
    buckets: quantile
    max_buckets: 32
  categorical:
    encoding: vocabulary
    min_count: 2
    top_k: 10000000
    unknown_buckets: 1
    hash_buckets: 100000
    modulo: 10000000
    size: null
    table: null
    combiner: mean
  columns:
    ad <id>:
      encoding: hash
      hash_buckets: 64
model:
  deep: true
  linear: true
  combine: blend
  deep_share: null
  interaction: multi_layer_dcn
  embedding_dim: 4
  embedding_stddev: 0.003
  bottom_mlp:
  - 4
  top_mlp:
  - 8
  - 1
  concat_dense: true
  skip_gather: true
  dcn:
    layers: 2
    rank: 16
    use_bias: true
    kernel_initializer: truncated_normal
    bias_initializer: zeros
  embedding_layer: fused
  size_threshold: 50000
  pipelining: false
  sparse_core:
    max_ids_per_chip_per_sample: null
    max_ids_per_table: null
    max_unique_ids_per_table: null
    allow_id_dropping: false
    initialize_tables_on_host: false
dynamic:
  width: null
  initial_size: 1024
  initializer: null
  initializer_args: {}
  default: 0.0
  admit_after: 1
  max_rows: 1000000
  evict_by: frequency
  max_age: null
  max_waiting: null
  tables: {}
training:
  seed: 0
  batch_size: null
  epochs: null
  max_steps: null
  learning_rate: null
  dense_optimizer:
    name: adam
    learning_rate: 0.004
    schedule: null
    l1: null
    l2: null
    l2_shrinkage: null
    beta: null
    learning_rate_power: null
    initial_accumulator: null
    beta_1: null
    beta_2: null
    rho: null
    epsilon: null
  embedding_optimizer:
    name: adagrad
    learning_rate: 0.03
    schedule: null
    l1: null
    l2: null
    l2_shrinkage: null
    beta: null
    learning_rate_power: null
    initial_accumulator: 3.0
    beta_1: null
    beta_2: null
    rho: null
    epsilon: null
  linear_optimizer:
    name: adagrad
    learning_rate: 0.07
    schedule: null
    l1: null
    l2: null
    l2_shrinkage: null
    beta: null
    learning_rate_power: null
    initial_accumulator: 10.0
    beta_1: null
    beta_2: null
    rho: null
    epsilon: null
  table_gradients: sum
  anneal: 0.3
  feature_dropout: null
  label_smoothing: 0.0
  negative_sampling_rate: 1.0
  shuffle_rows: 500000
  validation:
    fraction: 0.0
    interval: null
    patience: 3
    keep_best: true
  initial_checkpoint: null
  checkpoint_interval: null
  keep_checkpoints: 2
  log_interval: null
  reset_metrics_every_step: false
  auc_by: []
  steps_per_execution: 100
  precision: float32
  xla: false
  strategy: one_device
  devices: []
  tpu: local
  memory_limit_gb: null
warm_start:
  enabled: true
  on_incompatible: error
gate:
  min_rows: 100
  min_clicks: 10
  min_auc: 0.55
  calibration:
  - 0.9
  - 1.1
  max_auc_drop: 0.001
  max_possible_auc_drop: 0.03
  max_log_loss_rise: 0.002
  max_possible_log_loss_rise: 0.05
  confidence: 0.95
  slices:
  - region
  slice_min_rows: 1000
release:
  serving_dir: null
  keep: 5
  webhook: null
serving:
  max_body_bytes: 8388608
  max_rows: 10000
  max_requests: 256
  max_queued_rows: 50000
  batch_rows: 2048
  read_seconds: 30.0
  poll_seconds: 1.0
  stop_seconds: 20.0
beam:
  workers: null
  processes: false
  args: []
  chunk_mb: 32.0
vertex: null
