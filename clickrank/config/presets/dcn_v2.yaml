# DCN-v2 blended with a linear model, for one machine. The `model` and `training` defaults are this model.
features:
  categorical:
    min_count: 2
