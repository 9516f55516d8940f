# Every process reports the whole install's queues, brakes and providers, so those are taken with `max`.
groups:
  - name: tidings
    rules:
      - alert: TidingsAbsent
        expr: absent(up{job="tidings"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No Tidings process answers."

      - alert: TidingsProcessDown
        expr: up{job="tidings"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the key."

      - alert: TidingsRestarting
        expr: changes(process_start_time_seconds{job="tidings"}[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."

      - alert: TidingsDatabaseDown
        expr: tidings_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use the database, and refuses sends."

      - alert: TidingsValkeyDown
        expr: tidings_valkey_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Valkey. Sends are still accepted."

      - alert: TidingsProviderDown
        expr: max by (provider) (tidings_provider_down) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.provider }} is down. `tidings providers` has its last error."

      - alert: TidingsUrgentWaiting
        expr: max(tidings_oldest_wait_seconds{priority="high"}) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "High-priority work has waited over a minute. Is a worker running?"

      - alert: TidingsBacklogOld
        expr: max(tidings_oldest_wait_seconds{priority="normal"}) > 900
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Work has waited over 15 minutes. See `tidings queues`."

      - alert: TidingsPaused
        expr: max by (app) (tidings_brakes) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The app {{ $labels.app }} has a brake on, and `ttl` is running out."

      - alert: TidingsCrawlerBehind
        expr: max by (zone) (tidings_crawl_lag_seconds) > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No crawler is keeping up with the zone {{ $labels.zone }}."

      - alert: TidingsFilesRunningOut
        expr: process_open_fds{job="tidings"} / process_max_fds{job="tidings"} > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has nearly as many files open as it may."
