# A cluster on one machine. See docs/deploying.md.
name: tidings

x-node: &node
  build: ..
  restart: unless-stopped
  # Ten seconds for open requests, and ten for attempts in flight.
  stop_grace_period: 30s
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: 65536
  volumes:
    - ./tidings.toml:/etc/tidings/tidings.toml:ro
    - backups:/backups
  # Providers' secrets, such as TIDINGS_PROVIDERS__MAIL__PASSWORD.
  env_file: [{path: .env, required: false}]
  environment:
    TIDINGS_DATABASE_URL: postgresql://tidings@postgres/tidings
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    TIDINGS_VALKEY_URL: redis://:${VALKEY_PASSWORD:?set it in deploy/.env}@valkey:6379/0
    TIDINGS_SECRET: ${TIDINGS_SECRET:?set it in deploy/.env}
    TIDINGS_API_KEY: ${TIDINGS_API_KEY:?set it in deploy/.env}
  depends_on:
    postgres: {condition: service_healthy}
    valkey: {condition: service_healthy}

services:
  api:
    <<: *node
    command: [serve, --role, api, --role, redirect]
    # For a TLS proxy on this machine.
    ports: ["127.0.0.1:8700:8700"]

  worker:
    <<: *node
    command: [serve, --role, worker]
    deploy: {replicas: 2}

  crawler:
    <<: *node
    command: [serve, --role, crawler]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    stop_grace_period: 60s
    environment:
      POSTGRES_USER: tidings
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the image's temporary first server does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tidings]
      interval: 2s
      retries: 60

  # It holds nothing that the database cannot give again, so it saves nothing.
  valkey:
    image: valkey/valkey:8
    restart: unless-stopped
    command: [valkey-server, --save, "", --requirepass, "${VALKEY_PASSWORD:?set it in deploy/.env}"]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?set it in deploy/.env}
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]
      interval: 2s
      retries: 30

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [api_key]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

secrets:
  api_key: {environment: TIDINGS_API_KEY}

volumes:
  backups:
  postgres:
  prometheus:
