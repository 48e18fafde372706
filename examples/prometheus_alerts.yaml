# Alert rules for `clickrank serve`. List this file under `rule_files`, and scrape /metrics as the job `clickrank`.
groups:
  - name: clickrank-server
    rules:
      - alert: ClickrankDown
        expr: up{job="clickrank"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: ClickrankFailsRequests
        expr: |
          sum without (protocol, code) (rate(clickrank_requests_total{code=~"5..|INTERNAL|UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
            / sum without (protocol, code) (rate(clickrank_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests."
          description: Read the server's log. If it is busy, add --workers.
      - alert: ClickrankRefusesRequests
        expr: |
          sum without (protocol, code) (rate(clickrank_requests_total{code=~"4..|INVALID_ARGUMENT|NOT_FOUND|RESOURCE_EXHAUSTED|UNAUTHENTICATED"}[5m]))
            / sum without (protocol, code) (rate(clickrank_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value | humanizePercentage }} of its requests."
          description: The answers name the cause. A client may send an unknown column, or gRPC calls past serving.max_requests.
      - alert: ClickrankSlow
        expr: histogram_quantile(0.99, sum without (protocol) (rate(clickrank_request_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One request in a hundred takes {{ $labels.instance }} over {{ $value | humanizeDuration }}."
      - alert: ClickrankCannotLoad
        expr: increase(clickrank_load_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load a release, and serves an older one."
      - alert: ClickrankStale
        expr: |
          clickrank_model_age_seconds > clickrank_model_age_limit_seconds
            or clickrank_data_age_seconds > clickrank_data_age_limit_seconds
        labels: {severity: warning}
        annotations:
          summary: "The model of {{ $labels.instance }}, or its data, is {{ $value | humanizeDuration }} old."
          description: Run `clickrank status`, and check the schedule and the logs' delivery.
      - alert: ClickrankLostLiveCounts
        expr: clickrank_live_fallback{reason!="no_feedback"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} scores without live counts: {{ $labels.reason }}."
      - alert: ClickrankDropsLogRows
        expr: increase(clickrank_log_dropped_rows_total{reason!="examples"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses rows of its request log ({{ $labels.reason }})."
          description: Check the log's storage, or lower serving.request_log.sample.
  - name: clickrank-skew
    rules:
      - alert: ClickrankColumnMissing
        expr: |
          abs(clickrank_missing_share - clickrank_training_missing_share) > 0.25
            and ignoring (column) clickrank_sampled_requests >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The missing share of {{ $labels.column }} is {{ $value | humanizePercentage }} from training's."
          description: Run `clickrank status`, and check what the clients send.
      - alert: ClickrankColumnUnknown
        expr: |
          (clickrank_unknown_share - clickrank_training_unknown_share > 0.25 unless clickrank_training_turns_over == 1)
            and ignoring (column) clickrank_sampled_requests >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The unknown share of {{ $labels.column }} is {{ $value | humanizePercentage }} above training's."
          description: Run `clickrank status`. A client may spell its ids differently, or the model may be stale.
      - alert: ClickrankScoresMoved
        expr: |
          # ln(1.5) is 0.405.
          abs(ln(clickrank_mean_score / clickrank_training_mean_score)) > 0.405
            and ignoring (role) clickrank_sampled_requests >= 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} version's mean score is more than a factor of 1.5 from training's."
          description: Run `clickrank status`, which names a column that differs.
