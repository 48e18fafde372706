# A news feed: stories appear all day and fade within hours, and readers ask for a few at a time.
click_rate: 0.1
columns:
  click: {kind: label}
  time: {kind: time}
  request_id: {kind: group, group_size: {min: 3, max: 20, mean: 8}, token_length: {min: 12, max: 12}}
  user_id: {kind: categorical, cardinality: 3000, skew: 0.6, every_token: false, per_request: true}
  country: {kind: categorical, cardinality: 12, skew: 1, of: user_id, token_length: {min: 2, max: 2}, alphabet: text}
  device: {kind: categorical, cardinality: 3, skew: 1, per_request: true, token_length: {min: 5, max: 5}, alphabet: text}
  item_id: {kind: categorical, births: 200, half_life_hours: 8}
  topic: {kind: categorical, cardinality: 15, skew: 0.7, of: item_id, token_length: {min: 6, max: 6}, alphabet: text}
planted: {auc: 0.8, crosses: 0.1}
