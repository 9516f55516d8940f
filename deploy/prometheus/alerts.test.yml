# promtool test rules alerts.test.yml
# In each case the trouble begins in the tenth minute.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tidings", instance="a"}', values: 1x9 0x60}
    alert_rule_test:
      - {alertname: TidingsAbsent, eval_time: 11m, exp_alerts: []}
      - alertname: TidingsAbsent
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Tidings process answers."}

  - interval: 1m
    input_series:
      - {series: 'up{job="tidings", instance="a"}', values: 1x9 0x60}
      - {series: 'up{job="tidings", instance="b"}', values: 1x70}
    alert_rule_test:
      - {alertname: TidingsProcessDown, eval_time: 14m, exp_alerts: []}
      - alertname: TidingsProcessDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidings, instance: a}
            exp_annotations: {summary: "a does not answer, or refuses the key."}

  - interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="tidings", instance="a"}', values: 1x6 2 3 4 5x60}
    alert_rule_test:
      - {alertname: TidingsRestarting, eval_time: 9m, exp_alerts: []}
      - alertname: TidingsRestarting
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidings, instance: a}
            exp_annotations: {summary: "a keeps restarting."}

  - interval: 1m
    input_series:
      - {series: 'tidings_database_up{instance="a"}', values: 1x9 0x60}
    alert_rule_test:
      - {alertname: TidingsDatabaseDown, eval_time: 10m, exp_alerts: []}
      - alertname: TidingsDatabaseDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a cannot use the database, and refuses sends."}

  - interval: 1m
    input_series:
      - {series: 'tidings_valkey_up{instance="a"}', values: 1x9 0x60}
    alert_rule_test:
      - {alertname: TidingsValkeyDown, eval_time: 11m, exp_alerts: []}
      - alertname: TidingsValkeyDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a cannot reach Valkey. Sends are still accepted."}

  - interval: 1m
    input_series:
      - {series: 'tidings_provider_down{instance="a", provider="mail"}', values: 0x9 1x60}
      - {series: 'tidings_provider_down{instance="b", provider="mail"}', values: 0x9 1x60}
    alert_rule_test:
      - {alertname: TidingsProviderDown, eval_time: 14m, exp_alerts: []}
      - alertname: TidingsProviderDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, provider: mail}
            exp_annotations: {summary: "mail is down. `tidings providers` has its last error."}

  - interval: 1m
    input_series:
      - {series: 'tidings_oldest_wait_seconds{instance="a", priority="high"}', values: 1x9 90x60}
      - {series: 'tidings_oldest_wait_seconds{instance="a", priority="low"}', values: 9000x70}
    alert_rule_test:
      - {alertname: TidingsUrgentWaiting, eval_time: 11m, exp_alerts: []}
      - alertname: TidingsUrgentWaiting
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "High-priority work has waited over a minute. Is a worker running?"}

  - interval: 1m
    input_series:
      - {series: 'tidings_oldest_wait_seconds{instance="a", priority="normal"}', values: 100x9 1000x60}
    alert_rule_test:
      - {alertname: TidingsBacklogOld, eval_time: 19m, exp_alerts: []}
      - alertname: TidingsBacklogOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Work has waited over 15 minutes. See `tidings queues`."}

  - interval: 1m
    input_series:
      - {series: 'tidings_brakes{instance="a", app="shop"}', values: 0x9 1x60}
      - {series: 'tidings_brakes{instance="b", app="shop"}', values: 0x9 1x60}
    alert_rule_test:
      - {alertname: TidingsPaused, eval_time: 39m, exp_alerts: []}
      - alertname: TidingsPaused
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, app: shop}
            exp_annotations: {summary: "The app shop has a brake on, and `ttl` is running out."}

  - interval: 1m
    input_series:
      - {series: 'tidings_crawl_lag_seconds{instance="a", zone="eu"}', values: 5x9 700x60}
    alert_rule_test:
      - {alertname: TidingsCrawlerBehind, eval_time: 19m, exp_alerts: []}
      - alertname: TidingsCrawlerBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, zone: eu}
            exp_annotations: {summary: "No crawler is keeping up with the zone eu."}

  - interval: 1m
    input_series:
      - {series: 'process_open_fds{job="tidings", instance="a"}', values: 100x9 950x60}
      - {series: 'process_max_fds{job="tidings", instance="a"}', values: 1000x70}
    alert_rule_test:
      - {alertname: TidingsFilesRunningOut, eval_time: 14m, exp_alerts: []}
      - alertname: TidingsFilesRunningOut
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidings, instance: a}
            exp_annotations: {summary: "a has nearly as many files open as it may."}
