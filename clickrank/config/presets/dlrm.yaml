# DLRM, for one machine.
features:
  categorical:
    min_count: 2
model:
  interaction: dot
  linear: false
  skip_gather: false
  # Products of rows that start near zero would learn slowly.
  embedding_stddev: 0.03
