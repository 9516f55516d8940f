# Copy it to secret.yaml, and fill it in. Each key becomes a variable of every pod.
apiVersion: v1
kind: Secret
metadata:
  name: tidings
stringData:
  TIDINGS_DATABASE_URL: postgresql://tidings:PASSWORD@postgres:5432/tidings
  TIDINGS_VALKEY_URL: redis://:PASSWORD@valkey:6379/0
  # Each from `openssl rand -hex 32`. As they stand they are too short, and stop the start.
  # The secret can never be changed, and a restore needs it: keep a copy.
  TIDINGS_SECRET: FILL-IN
  TIDINGS_API_KEY: FILL-IN
