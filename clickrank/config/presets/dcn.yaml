# One full-rank cross layer, for one machine.
features:
  categorical:
    min_count: 2
model:
  interaction: cross
  linear: false
