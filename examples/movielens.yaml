# MovieLens-1M as the DCN-V2 paper sets it up: ratings of 3 dropped, 4 and 5 positive, rows in random order.
# `benchmarks/movielens.py` writes that CSV file from GroupLens's own files.
#
#   clickrank run examples/movielens.yaml --data movielens.csv --workdir work
data:
  columns:
    - {name: label, kind: label}
    - {name: user_id, kind: categorical}
    - {name: movie_id, kind: categorical}
    - {name: gender, kind: categorical}
    - {name: age, kind: categorical}
    - {name: occupation, kind: categorical}
    - {name: zip, kind: categorical}
    - {name: year, kind: categorical}
    - {name: genres, kind: multi_hot, separator: "|", max_length: 6}
window:
  eval_fraction: 0.1                          # The test rows.
features:
  categorical: {min_count: 1}
model:
  linear: false
  interaction: mask_net
  embedding_dim: [48, 48, 4, 4, 4, 4, 8, 8]   # Wide for users and movies.
  embedding_stddev: 0.02
  dcn: {rank: 48}                             # For --set model.interaction=multi_layer_dcn.
training:
  # A ninth of the rest validates, so 80% of all rows train.
  validation: {fraction: 0.1111, interval: 1000, patience: null, keep_best: false}
  epochs: 6
  batch_size: 2048
  embedding_optimizer: {learning_rate: 0.2, initial_accumulator: 1}
  feature_dropout: 0
  # High rates to the end, with L2 against them, and the mean of the last weights in place of a decay.
  anneal: 0
  embedding_l2: 1
  average_weights: 0.4
