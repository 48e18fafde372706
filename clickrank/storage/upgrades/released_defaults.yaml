# The defaults that releases 1.0 and 1.1 wrote into a work folder's config. Never edit them.
defaults:
  name: clickrank
  data: {path: null, query: null, side_tables: {}, max_bad_fraction: 0.01, format: auto, delimiter: null,
    header: null, skip_lines: null, encoding: null, quotes: true, short_rows: bad, index_column: null,
    labelled: null, decimal: null, thousands: null}
  window: {period: day, learn_newest: false, holdout: share, holdout_fraction: 0.1, label_delay: 0s,
    pattern: '(?:^|/)day[_-]?(\d+)|(?<![0-9a-f])(20\d\d[-/_]?[01]\d[-/_]?[0-3]\d)(?!\d)',
    marker: null, train_days: 7, skip: [], max_age_hours: null, eval_fraction: 0.14285714285714285}
  checks: {max_volume_ratio: auto, max_click_rate_ratio: auto, max_missing_change: auto, max_unknown_rise: auto,
    max_drift: auto, max_auc_fall: auto, max_leak_rise: auto, max_repeated_share: auto, new_normal_after: 3,
    ignore: []}
  features: {dense: {scaling: log, buckets: quantile, max_buckets: 32}, categorical: {encoding: vocabulary,
      min_count: 2, top_k: 10000000, unknown_buckets: 1, hash_buckets: 100000, modulo: 10000000,
      size: null, table: null, combiner: mean}, columns: {}, crosses: []}
  counters: {enabled: false, columns: null, pairs: [], label_columns: 3, half_lives: [3h, 1d, 14d],
    smoothing: 3.0, max_keys: 1000000, mark_new: true}
  model: {deep: true, linear: true, combine: blend, deep_share: null, interaction: multi_layer_dcn,
    embedding_dim: 8, embedding_stddev: 0.003, bottom_mlp: null, top_mlp: [64, 1], dropout: 0.0,
    batch_norm: false, concat_dense: true, skip_gather: true, dcn: {layers: 2, rank: 16, use_bias: true,
      kernel_initializer: truncated_normal, bias_initializer: zeros}, mask_net: {blocks: 2,
      rank: 48, units: 64}, attention_units: 8, embedding_layer: fused, size_threshold: 50000,
    pipelining: false, sparse_core: {max_ids_per_chip_per_sample: null, max_ids_per_table: null,
      max_unique_ids_per_table: null, allow_id_dropping: false, initialize_tables_on_host: false}}
  labels: {sharing: shared_bottom, experts: 4, own_experts: 1, levels: 2, expert_mlp: [64], loss_weights: {},
    formula: null}
  dynamic: {width: null, initial_size: 1024, initializer: null, initializer_args: {}, default: 0.0,
    admit_after: 1, max_rows: 1000000, evict_by: frequency, max_age: null, max_waiting: null,
    tables: {}}
  training: {seed: 0, batch_size: null, epochs: null, max_steps: null, learning_rate: null, dense_optimizer: {
      name: adam, learning_rate: 0.004, schedule: null, l1: null, l2: null, l2_shrinkage: null,
      beta: null, learning_rate_power: null, initial_accumulator: null, beta_1: null, beta_2: null,
      rho: null, epsilon: null}, embedding_optimizer: {name: adagrad, learning_rate: 0.03,
      schedule: null, l1: null, l2: null, l2_shrinkage: null, beta: null, learning_rate_power: null,
      initial_accumulator: 3.0, beta_1: null, beta_2: null, rho: null, epsilon: null}, linear_optimizer: {
      name: adagrad, learning_rate: 0.07, schedule: null, l1: null, l2: null, l2_shrinkage: null,
      beta: null, learning_rate_power: null, initial_accumulator: 10.0, beta_1: null, beta_2: null,
      rho: null, epsilon: null}, table_gradients: sum, anneal: 0.3, feature_dropout: null,
    embedding_l2: null, average_weights: null, label_smoothing: 0.0, negative_sampling_rate: 1.0,
    shuffle_rows: 500000, validation: {fraction: 0.0, interval: null, patience: 3, keep_best: true},
    initial_checkpoint: null, checkpoint_interval: null, keep_checkpoints: 2, log_interval: null,
    reset_metrics_every_step: false, auc_by: [], steps_per_execution: 100, precision: float32,
    xla: false, strategy: one_device, devices: [], tpu: local, memory_limit_gb: null}
  tuning: {enabled: false, trials: 30, minutes: null, patience: null, early_stopping_rows: 100000,
    validation_fraction: 0.2, default_space: true, space: {}, trials_dir: null}
  warm_start: {enabled: true, on_incompatible: error}
  gate: {min_rows: 100, min_clicks: 10, min_auc: 0.55, max_column_auc: 0.95, calibration: [0.9,
      1.1], max_possible_miscalibration: 2.0, max_auc_drop: 0.001, max_possible_auc_drop: 0.03,
    max_log_loss_rise: 0.002, max_possible_log_loss_rise: 0.05, min_pr_auc: null, min_group_auc: null,
    min_ndcg: null, max_normalized_entropy: null, max_pr_auc_drop: null, max_group_auc_drop: null,
    max_ndcg_drop: null, group_by: null, ndcg_k: null, min_r2: 0.0, max_rmse_rise: 0.005,
    labels: {}, report_only: [], confidence: 0.95, slices: [], slice_min_rows: 1000}
  release: {serving_dir: null, keep: 5, webhook: null}
  serving: {workers: 1, max_body_bytes: 8388608, max_rows: 10000, max_requests: 256, max_connections: 10000,
    max_queued_rows: 50000, batch_rows: 2048, read_seconds: 30.0, answer_seconds: 60.0, write_seconds: 30.0,
    idle_seconds: 3630.0, poll_seconds: 1.0, stop_seconds: 20.0, token_file: null, tls_certificate: null,
    tls_key: null, request_log: {path: null, sample: 1.0, exclude: [], keys: [], flush_seconds: 60.0,
      max_bytes: 67108864}, second: {version: null, share: 0.0, key: null}}
  code: {model: null, preprocessing: null, derived: [], metrics: {}, gate_rules: [], components: [],
    example_gen: null, sources: {}}
  beam: {workers: null, processes: false, dask: null, args: [], chunk_mb: 16.0}
  vertex: null
  kubeflow: null
  preset: dcn_v2
format_1:
  checks: {max_volume_ratio: 3.0, max_click_rate_ratio: 1.5, max_missing_change: 0.25, max_unknown_rise: 0.4,
    max_drift: 0.3}
presets:
  dcn: {model: {linear: false, interaction: cross}}
  dcn_tpu: {window: {train_days: 23}, features: {dense: {scaling: reference, buckets: none}, categorical: {
        encoding: hex_modulo, min_count: 1}}, model: {linear: false, interaction: cross, embedding_dim: 64,
      embedding_stddev: null, bottom_mlp: [512, 256, 64], top_mlp: [1024, 1024, 512, 256,
        1], embedding_layer: partial_tpu}, training: {batch_size: 16384, epochs: 1.0, dense_optimizer: {
        learning_rate: 0.001}, embedding_optimizer: {name: sgd, learning_rate: 1.25, schedule: {
          warmup_steps: 8000, decay_start: 70000, decay_steps: 30000, exponent: 2.0, floor: 0.01},
        initial_accumulator: null}, table_gradients: mean, anneal: 0.0, steps_per_execution: 1000,
      strategy: tpu}}
  dlrm: {model: {linear: false, interaction: dot, embedding_stddev: 0.03, skip_gather: false}}
  dlrm_dcn_v2_tpu: {window: {train_days: 23}, features: {dense: {scaling: reference, buckets: none}, categorical: {
        min_count: 1}}, model: {linear: false, embedding_dim: 64, embedding_stddev: null,
      bottom_mlp: [512, 256, 64], top_mlp: [1024, 1024, 512, 256, 1], concat_dense: false,
      dcn: {layers: 3, rank: 512}, embedding_layer: tpu}, training: {batch_size: 16384, epochs: 1.0,
      dense_optimizer: {learning_rate: 0.001}, embedding_optimizer: {name: sgd, learning_rate: 1.25,
        schedule: {warmup_steps: 8000, decay_start: 70000, decay_steps: 30000, exponent: 2.0,
          floor: 0.01}, initial_accumulator: null}, table_gradients: mean, anneal: 0.0, steps_per_execution: 1000,
      strategy: tpu}}
  dlrm_tpu: {window: {train_days: 23}, features: {dense: {scaling: reference, buckets: none}, categorical: {
        encoding: hex_modulo, min_count: 1}}, model: {linear: false, interaction: dot, embedding_dim: 64,
      embedding_stddev: null, bottom_mlp: [512, 256, 64], top_mlp: [1024, 1024, 512, 256,
        1], embedding_layer: partial_tpu}, training: {batch_size: 16384, epochs: 1.0, dense_optimizer: {
        learning_rate: 0.001}, embedding_optimizer: {name: sgd, learning_rate: 1.25, schedule: {
          warmup_steps: 8000, decay_start: 70000, decay_steps: 30000, exponent: 2.0, floor: 0.01},
        initial_accumulator: null}, table_gradients: mean, anneal: 0.0, steps_per_execution: 1000,
      strategy: tpu}}
  dynamic: {features: {categorical: {encoding: dynamic, min_count: 10}}, dynamic: {admit_after: 3}}
  ftrl: {model: {deep: false}, training: {linear_optimizer: {name: ftrl, learning_rate: 0.05, l1: 0.5,
        l2: 3.0, initial_accumulator: 1.0}}}
optional_sections:
  vertex: {project: null, region: us-central1, image: null, allow_unpinned_image: false, service_account: null,
    network: null, encryption_key: null, labels: {}, api_endpoint: null, steps: {}, schedule: null,
    dataflow: null, training: null, endpoint: null}
  vertex.dataflow: {machine_type: n2-standard-4, max_workers: 20, disk_gb: 100, subnetwork: null, public_ips: true}
  vertex.training: {machine_type: n2-standard-16, accelerator_type: null, accelerator_count: 1, tpu_topology: null,
    workers: 1, image: null, disk_gb: 100, spot: false, timeout_hours: 12}
  vertex.endpoint: {id: null, machine_type: n2-standard-4, min_replicas: 1, max_replicas: null, canary_percent: null,
    keep_deployed: 0, timeout_minutes: 60}
  vertex.schedule: {time_zone: UTC}
  kubeflow: {host: null, namespace: null, experiment: clickrank, image: null, service_account: null,
    env: {}, secrets: {}, steps: {}, cron: null}
column: {threshold: null, first: false, given: null, numeric: false, out_of: null, width: 1, separator: ',', max_length: 16,
    of: null, order: newest_last, whole_numbers: false, canonical: null, weight_separator: null, zone: UTC,
    format: null}
