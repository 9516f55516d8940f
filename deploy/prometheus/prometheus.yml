# For compose.yaml. The alerts and the dashboard expect the job's name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tidings
    authorization:
      credentials_file: /run/secrets/api_key
    # A service's name gives the address of each of its containers.
    dns_sd_configs:
      - names: [api, worker, crawler]
        type: A
        port: 8700
