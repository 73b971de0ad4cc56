# In each test, the series of "calm" stay just short of the alert.
rule_files: [../alerts.yml]
evaluation_interval: 1m

tests:
  - name: store failing
    interval: 1m
    input_series:
      - { series: 'penstock_store_call_duration_seconds_count{instance="a",result="success"}', values: 0+900x20 }
      - { series: 'penstock_store_call_duration_seconds_count{instance="a",result="failure"}', values: 0+100x20 }
      - { series: 'penstock_store_call_duration_seconds_count{instance="calm",result="success"}', values: 0+960x20 }
      - { series: 'penstock_store_call_duration_seconds_count{instance="calm",result="failure"}', values: 0+40x20 }
    alert_rule_test:
      - { alertname: PenstockStoreFailing, eval_time: 2m }
      - alertname: PenstockStoreFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: 10% of the store calls of a fail
              description: Limits are not shared meanwhile. Each policy follows its on_store_error.

  - name: store slow
    interval: 1m
    input_series:
      - { series: 'penstock_store_call_duration_seconds_bucket{instance="a",result="success",le="0.05"}', values: 0+90x20 }
      - { series: 'penstock_store_call_duration_seconds_bucket{instance="a",result="success",le="0.1"}', values: 0+100x20 }
      - { series: 'penstock_store_call_duration_seconds_bucket{instance="a",result="success",le="+Inf"}', values: 0+100x20 }
      - { series: 'penstock_store_call_duration_seconds_bucket{instance="calm",result="success",le="0.05"}', values: 0+100x20 }
      - { series: 'penstock_store_call_duration_seconds_bucket{instance="calm",result="success",le="+Inf"}', values: 0+100x20 }
    alert_rule_test:
      - alertname: PenstockStoreSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Store calls of a take over 50 ms at the 99th percentile
              description: Requests wait for these calls, which by default time out at 100 ms.

  - name: reload failed, and then mended
    interval: 1m
    input_series:
      - { series: 'penstock_last_reload_successful{instance="a"}', values: 1 0x9 1x5 }
      - { series: 'penstock_last_reload_successful{instance="calm"}', values: 1x5 0 0 1x8 }
    alert_rule_test:
      - alertname: PenstockReloadFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a could not reload its policies
              description: The old ones stay in force, but a restart would fail. Run penstock check on the file.
      - { alertname: PenstockReloadFailed, eval_time: 12m }

  - name: refusing many, over all instances and tiers
    interval: 1m
    input_series:
      - { series: 'penstock_requests_total{instance="a",policy="api",result="admitted"}', values: 0+600x20 }
      - { series: 'penstock_requests_total{instance="b",policy="api",tier="premium",result="refused"}', values: 0+600x20 }
      - { series: 'penstock_requests_total{instance="a",policy="calm",result="admitted"}', values: 0+600x20 }
      - { series: 'penstock_requests_total{instance="a",policy="calm",result="refused"}', values: 0+150x20 }
      - { series: 'penstock_requests_total{instance="a",policy="calm",result="shadow_refused"}', values: 0+6000x20 }
      - { series: 'penstock_requests_total{instance="a",policy="seldom_used",result="refused"}', values: 0+5x20 }
    alert_rule_test:
      - alertname: PenstockRefusingMany
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, policy: api }
            exp_annotations:
              summary: Policy api refuses 50% of its requests
              description: The operator's page shows whether that is a few callers or everyone.

  - name: queue slow
    interval: 1m
    input_series:
      - { series: 'penstock_queue_wait_seconds_bucket{instance="a",policy="exports",le="10"}', values: 0+80x20 }
      - { series: 'penstock_queue_wait_seconds_bucket{instance="a",policy="exports",le="30"}', values: 0+100x20 }
      - { series: 'penstock_queue_wait_seconds_bucket{instance="a",policy="exports",le="+Inf"}', values: 0+100x20 }
      - { series: 'penstock_queue_wait_seconds_bucket{instance="a",policy="calm",le="10"}', values: 0+95x20 }
      - { series: 'penstock_queue_wait_seconds_bucket{instance="a",policy="calm",le="+Inf"}', values: 0+100x20 }
    alert_rule_test:
      - alertname: PenstockQueueSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, policy: exports }
            exp_annotations:
              summary: A tenth of the requests that policy exports queues wait over 10 s
              description: Raise its limit, or shorten its queue so that callers are told sooner.

  - name: keys exhausted
    interval: 1m
    input_series:
      - { series: 'penstock_key_evictions_total{instance="a",policy="flood"}', values: 0+50x20 }
      - { series: 'penstock_overflow_requests_total{instance="a",policy="flood"}', values: 0x20 }
      - { series: 'penstock_key_evictions_total{instance="a",policy="calm"}', values: 7x20 }
      - { series: 'penstock_overflow_requests_total{instance="a",policy="calm"}', values: 0x20 }
    alert_rule_test:
      - alertname: PenstockKeysExhausted
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, policy: flood }
            exp_annotations:
              summary: Policy flood has reached max_keys on a
              description: Callers lose their counts or share budgets. Look for a flood of new keys, or raise max_keys.
