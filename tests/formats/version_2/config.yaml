# Written by clickrank, which replaces this file with the settings of each release.
format_version: 2
name: clickrank
preset: dcn_v2
workdir: .
data:
  path: /srv/ctr/logs
  query: null
  columns:
  - name: click
    kind: label
    threshold: null
    first: false
    given: null
    numeric: false
    out_of: null
    width: 1
    separator: ','
    max_length: 16
    of: null
    order: newest_last
    whole_numbers: false
    canonical: null
    weight_separator: null
    zone: UTC
    format: null
  - name: buy
    kind: label
    threshold: null
    first: false
    given: click
    numeric: false
    out_of: null
    width: 1
    separator: ','
    max_length: 16
    of: null
    order: newest_last
    whole_numbers: false
    canonical: null
    weight_separator: null
    zone: UTC
    format: null
  - name: price
    kind: dense
    threshold: null
    first: false
    given: null
    numeric: false
    out_of: null
    width: 1
    separator: ','
    max_length: 16
    of: null
    order: newest_last
    whole_numbers: false
    canonical: null
    weight_separator: null
    zone: UTC
    format: null
  - name: site
    kind: categorical
    threshold: null
    first: false
    given: null
    numeric: false
    out_of: null
    width: 1
    separator: ','
    max_length: 16
    of: null
    order: newest_last
    whole_numbers: false
    canonical: null
    weight_separator: null
    zone: UTC
    format: null
  - name: ad <id>
    kind: categorical
    threshold: null
    first: false
    given: null
    numeric: false
    out_of: null
    width: 1
    separator: ','
    max_length: 16
    of: null
    order: newest_last
    whole_numbers: false
    canonical: null
    weight_separator: null
    zone: UTC
    format: null
  - name: tags
    kind: multi_hot
    threshold: null
    first: false
    given: null
    numeric: false
    out_of: null
    width: 1
    separator: '|'
    max_length: 3
    of: null
    order: newest_last
    whole_numbers: false
    canonical: null
    weight_separator: null
    zone: UTC
    format: null
  - name: weight
    kind: weight
    threshold: null
    first: false
    given: null
    numeric: false
    out_of: null
    width: 1
    separator: ','
    max_length: 16
    of: null
    order: newest_last
    whole_numbers: false
    canonical: null
    weight_separator: null
    zone: UTC
    format: null
  - name: region
    kind: slice
    threshold: null
    first: false
    given: null
    numeric: false
    out_of: null
    width: 1
    separator: ','
    max_length: 16
    of: null
    order: newest_last
    whole_numbers: false
    canonical: null
    weight_separator: null
    zone: UTC
    format: null
  side_tables: {}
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
  period: day
  learn_newest: true
  holdout: share
  holdout_fraction: 0.1
  label_delay: 0s
  pattern: (?:^|/)day[_-]?(\d+)|(?<![0-9a-f])(20\d\d[-/_]?[01]\d[-/_]?[0-3]\d)(?!\d)
  marker: null
  train_days: 7
  skip: []
  max_age_hours: null
  eval_fraction: 0.14285714285714285
checks:
  max_volume_ratio: auto
  max_click_rate_ratio: auto
  max_missing_change: auto
  max_unknown_rise: auto
  max_drift: auto
  max_auc_fall: auto
  max_leak_rise: auto
  max_repeated_share: auto
  new_normal_after: 3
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
  crosses: []
counters:
  enabled: true
  columns:
  - site
  pairs: []
  half_lives:
  - 3h
  - 1d
  - 14d
  smoothing: 3.0
  max_keys: 1000000
  mark_new: true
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
  dropout: 0.0
  batch_norm: false
  concat_dense: true
  skip_gather: true
  dcn:
    layers: 2
    rank: 16
    use_bias: true
    kernel_initializer: truncated_normal
    bias_initializer: zeros
  mask_net:
    blocks: 2
    rank: 48
    units: 64
  attention_units: 8
  embedding_layer: fused
  size_threshold: 50000
  pipelining: false
  sparse_core:
    max_ids_per_chip_per_sample: null
    max_ids_per_table: null
    max_unique_ids_per_table: null
    allow_id_dropping: false
    initialize_tables_on_host: false
labels:
  sharing: shared_bottom
  experts: 4
  own_experts: 1
  levels: 2
  expert_mlp:
  - 64
  loss_weights: {}
  formula: null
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
  embedding_l2: null
  average_weights: null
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
tuning:
  enabled: false
  trials: 30
  minutes: null
  patience: null
  early_stopping_rows: 100000
  validation_fraction: 0.2
  default_space: true
  space: {}
  trials_dir: null
warm_start:
  enabled: true
  on_incompatible: error
gate:
  min_rows: 100
  min_clicks: 10
  min_auc: 0.55
  max_column_auc: 0.95
  calibration:
  - 0.9
  - 1.1
  max_possible_miscalibration: 2.0
  max_auc_drop: 0.001
  max_possible_auc_drop: 0.03
  max_log_loss_rise: 0.002
  max_possible_log_loss_rise: 0.05
  min_pr_auc: null
  min_group_auc: null
  min_ndcg: null
  max_normalized_entropy: null
  max_pr_auc_drop: null
  max_group_auc_drop: null
  max_ndcg_drop: null
  group_by: null
  ndcg_k: null
  min_r2: 0.0
  max_rmse_rise: 0.005
  labels: {}
  report_only: []
  confidence: 0.95
  slices:
  - region
  slice_min_rows: 1000
release:
  serving_dir: null
  keep: 5
  webhook: null
serving:
  workers: 1
  max_body_bytes: 8388608
  max_rows: 10000
  max_requests: 256
  max_connections: 10000
  max_queued_rows: 50000
  batch_rows: 2048
  read_seconds: 30.0
  answer_seconds: 60.0
  write_seconds: 30.0
  idle_seconds: 3630.0
  poll_seconds: 1.0
  stop_seconds: 20.0
  token_file: null
  tls_certificate: null
  tls_key: null
  request_log:
    path: null
    sample: 1.0
    exclude: []
    keys: []
    flush_seconds: 60.0
    max_bytes: 67108864
  second:
    version: null
    share: 0.0
    key: null
code:
  model: null
  preprocessing: null
  derived: []
  metrics: {}
  gate_rules: []
  components: []
  example_gen: null
  sources: {}
beam:
  workers: null
  processes: false
  dask: null
  args: []
  chunk_mb: 16.0
vertex: null
kubeflow: null
