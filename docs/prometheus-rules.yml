# Example rules for a scrape job named thaipo. See runbook.md.
# Web processes give the same figures, so each rule takes the worst of them and fires once.
groups:
  - name: thaipo-cannot-page-for-these
    rules:
      - alert: ThaiPoUnreachable
        expr: absent(up{job="thaipo"} == 1)
        for: 1m
        annotations:
          summary: No web process answers, so webhooks are failing too.
      - alert: ThaiPoDispatcherDead
        expr: absent(thaipo_processes{role="dispatcher"} > 0)
        for: 1m
        annotations:
          summary: No dispatcher runs, or Redis is down. Messages wait, and ThaiPo may page nobody.
      - alert: ThaiPoPagesUndelivered
        expr: max(thaipo_undelivered_alerts) > 0
        for: 5m
        annotations:
          summary: A destination in THAIPO_ALERT_URLS is refusing pages.
      - alert: ThaiPoShortOfCpu
        expr: max by (role) (thaipo_scheduler_lateness_seconds) > 1
        for: 5m
        annotations:
          summary: "A {{ $labels.role }} process is short of CPU, or stuck in one call."
      - alert: ThaiPoPossibleDuplicates
        expr: max(increase(thaipo_possible_duplicates_total[1h])) > 5
        annotations:
          summary: Several translations may have been posted twice.

  # Leave this group out if THAIPO_ALERT_URLS reaches the same people.
  - name: thaipo-also-pages-for-these
    rules:
      - alert: ThaiPoDependencyDown
        expr: min by (dependency) (thaipo_dependency_up) == 0
        for: 1m
        annotations:
          summary: "{{ $labels.dependency }} is down."
      - alert: ThaiPoWebhook503s
        expr: max(increase(thaipo_webhook_refusals_total[5m])) > 0
        annotations:
          runbook: docs/runbook.md#webhook-503s
      - alert: ThaiPoNoWorker
        expr: max(thaipo_processes{role="worker"}) == 0
        for: 1m
        annotations:
          runbook: docs/runbook.md#no-worker
      - alert: ThaiPoStepPaused
        expr: max by (step) (thaipo_step_paused) == 1
        for: 1m
        annotations:
          runbook: docs/runbook.md#paused-step
      - alert: ThaiPoBacklogAboutToTurnStale
        expr: min(thaipo_backlog_stale_timestamp_seconds) - time() < 900
        for: 1m
        annotations:
          runbook: docs/runbook.md#long-pause
      - alert: ThaiPoDispatcherLag
        expr: max(thaipo_sweep_age_seconds) > 20
        for: 1m
        annotations:
          runbook: docs/runbook.md#dispatcher-lag
      - alert: ThaiPoViewLag
        expr: max(thaipo_view_lag_seconds) > 20
        for: 1m
        annotations:
          runbook: docs/runbook.md#view-lag
      - alert: ThaiPoClockSkew
        expr: max(thaipo_clock_skew_seconds) > 10
        for: 1m
        annotations:
          runbook: docs/runbook.md#clock-skew
      - alert: ThaiPoStaleDrops
        expr: max(increase(thaipo_stale_drops_total[5m])) >= 5
        annotations:
          runbook: docs/runbook.md#stale-drops
      - alert: ThaiPoDeadLetters
        expr: max(thaipo_postable_dead_letters) > 0
        annotations:
          runbook: docs/runbook.md#dead-letters
      - alert: ThaiPoLowQuota
        expr: min(thaipo_quota_left / thaipo_quota_limit) <= 0.1
        annotations:
          runbook: docs/runbook.md#low-quota
