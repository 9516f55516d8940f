# PostgreSQL, Valkey, the Secret and an Ingress are yours to bring. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, redirect.yaml, worker.yaml, crawler.yaml, backup.yaml]
images:
  # Set `newName` to where you pushed it.
  - {name: tidings, newTag: 0.1.0}
configMapGenerator:
  # Its name gains a hash, so a change of the settings rolls the pods.
  - {name: tidings, files: [tidings.toml]}
