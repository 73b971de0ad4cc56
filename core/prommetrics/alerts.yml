# Alert rules for Penstock. Add this file to rule_files, and fit the thresholds to your traffic.
groups:
  - name: penstock
    rules:
      - alert: PenstockStoreFailing
        # By the share of calls: penstock_store_failing stays 1 on an idle instance, and hides a store that fails only now and then.
        expr: |
          sum without (result) (rate(penstock_store_call_duration_seconds_count{result="failure"}[5m]))
            / sum without (result) (rate(penstock_store_call_duration_seconds_count[5m])) > 0.05
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of the store calls of {{ $labels.instance }} fail"
          description: Limits are not shared meanwhile. Each policy follows its on_store_error.

      - alert: PenstockStoreSlow
        expr: |
          histogram_quantile(0.99, sum without (result) (rate(penstock_store_call_duration_seconds_bucket[5m]))) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Store calls of {{ $labels.instance }} take over 50 ms at the 99th percentile
          description: Requests wait for these calls, which by default time out at 100 ms.

      - alert: PenstockReloadFailed
        expr: penstock_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} could not reload its policies"
          description: The old ones stay in force, but a restart would fail. Run penstock check on the file.

      - alert: PenstockRefusingMany
        expr: |
          sum without (instance, tier, result) (rate(penstock_requests_total{result="refused"}[5m]))
            / sum without (instance, tier, result) (rate(penstock_requests_total{result=~"admitted|refused"}[5m])) > 0.25
          and sum without (instance, tier, result) (rate(penstock_requests_total{result="refused"}[5m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Policy {{ $labels.policy }} refuses {{ $value | humanizePercentage }} of its requests
          description: The operator's page shows whether that is a few callers or everyone.

      - alert: PenstockQueueSlow
        expr: |
          histogram_quantile(0.9, sum without (instance) (rate(penstock_queue_wait_seconds_bucket[5m]))) > 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A tenth of the requests that policy {{ $labels.policy }} queues wait over 10 s
          description: Raise its limit, or shorten its queue so that callers are told sooner.

      - alert: PenstockKeysExhausted
        expr: |
          increase(penstock_key_evictions_total[10m]) + increase(penstock_overflow_requests_total[10m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Policy {{ $labels.policy }} has reached max_keys on {{ $labels.instance }}
          description: Callers lose their counts or share budgets. Look for a flood of new keys, or raise max_keys.
