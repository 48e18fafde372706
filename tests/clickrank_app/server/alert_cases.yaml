# For `promtool test rules`. The server `bad` has every fault, and the server `good` has none.
rule_files: [../../../examples/prometheus_alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="clickrank", instance="good"}', values: 1x40}
      - {series: 'up{job="clickrank", instance="bad"}', values: 0x40}
      - {series: 'clickrank_requests_total{instance="good", code="200"}', values: 0+100x40}
      - {series: 'clickrank_requests_total{instance="good", code="400"}', values: 0+1x40}
      - {series: 'clickrank_requests_total{instance="bad", code="200"}', values: 0+100x40}
      - {series: 'clickrank_requests_total{instance="bad", code="503"}', values: 0+10x40}
      - {series: 'clickrank_requests_total{instance="bad", code="INVALID_ARGUMENT"}', values: 0+20x40}
      - {series: 'clickrank_request_seconds_bucket{instance="good", le="0.05"}', values: 0+100x40}
      - {series: 'clickrank_request_seconds_bucket{instance="good", le="+Inf"}', values: 0+100x40}
      - {series: 'clickrank_request_seconds_bucket{instance="bad", le="1.0"}', values: 0+100x40}
      - {series: 'clickrank_request_seconds_bucket{instance="bad", le="+Inf"}', values: 0+100x40}
      - {series: 'clickrank_load_failures_total{instance="good"}', values: 3x40}
      - {series: 'clickrank_load_failures_total{instance="bad"}', values: 0+1x40}
      - {series: 'clickrank_log_dropped_rows_total{instance="good", reason="examples"}', values: 0+1x40}
      - {series: 'clickrank_log_dropped_rows_total{instance="bad", reason="full"}', values: 0+1x40}
      - {series: 'clickrank_sampled_requests{instance="good"}', values: 500x40}
      - {series: 'clickrank_sampled_requests{instance="bad"}', values: 500x40}
      - {series: 'clickrank_sampled_requests{instance="quiet"}', values: 3x40}
      - {series: 'clickrank_missing_share{instance="good", column="age"}', values: 0.6x40}
      - {series: 'clickrank_missing_share{instance="bad", column="age"}', values: 1x40}
      - {series: 'clickrank_missing_share{instance="quiet", column="age"}', values: 1x40}
      - {series: 'clickrank_training_missing_share{instance="good", column="age"}', values: 0.5x40}
      - {series: 'clickrank_training_missing_share{instance="bad", column="age"}', values: 0.5x40}
      - {series: 'clickrank_training_missing_share{instance="quiet", column="age"}', values: 0.5x40}
      - {series: 'clickrank_unknown_share{instance="good", column="user"}', values: 0.2x40}
      - {series: 'clickrank_unknown_share{instance="good", column="item"}', values: 0.9x40}
      - {series: 'clickrank_unknown_share{instance="bad", column="user"}', values: 0.9x40}
      - {series: 'clickrank_training_unknown_share{instance="good", column="user"}', values: 0.1x40}
      - {series: 'clickrank_training_unknown_share{instance="good", column="item"}', values: 0.1x40}
      - {series: 'clickrank_training_unknown_share{instance="bad", column="user"}', values: 0.1x40}
      - {series: 'clickrank_training_turns_over{instance="good", column="item"}', values: 1x40}
      - {series: 'clickrank_mean_score{instance="good", role="live"}', values: 0.11x40}
      - {series: 'clickrank_mean_score{instance="bad", role="live"}', values: 0.03x40}
      - {series: 'clickrank_training_mean_score{instance="good", role="live"}', values: 0.1x40}
      - {series: 'clickrank_training_mean_score{instance="bad", role="live"}', values: 0.1x40}
      - {series: 'clickrank_live_fallback{instance="good", reason="no_feedback"}', values: 1x40}
      - {series: 'clickrank_live_fallback{instance="bad", reason="clicks_stopped"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="ClickrankDown", instance="bad"}', value: 1}
          - {labels: '{alertname="ClickrankFailsRequests", instance="bad"}', value: 1}
          - {labels: '{alertname="ClickrankRefusesRequests", instance="bad"}', value: 1}
          - {labels: '{alertname="ClickrankSlow", instance="bad"}', value: 1}
          - {labels: '{alertname="ClickrankCannotLoad", instance="bad"}', value: 1}
          - {labels: '{alertname="ClickrankLostLiveCounts", instance="bad"}', value: 1}
          - {labels: '{alertname="ClickrankDropsLogRows", instance="bad"}', value: 1}
          - {labels: '{alertname="ClickrankColumnMissing", instance="bad"}', value: 1}
          - {labels: '{alertname="ClickrankColumnUnknown", instance="bad"}', value: 1}
          - {labels: '{alertname="ClickrankScoresMoved", instance="bad"}', value: 1}
