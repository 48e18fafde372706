# Logistic regression on tokens and dense buckets, by FTRL-Proximal. L1 leaves many weights at zero.
features:
  categorical:
    min_count: 2
model:
  deep: false
training:
  linear_optimizer:
    name: ftrl
    learning_rate: 0.05
    initial_accumulator: 1
    l1: 0.5
    l2: 3
