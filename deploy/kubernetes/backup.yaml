# A daily backup. It deletes none, so copy them off this volume and clear it.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tidings-backup
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec:
          restartPolicy: Never
          # Or a Service named tidings-… would set TIDINGS_* variables, which are refused as unknown settings.
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: tidings
              image: tidings
              args: [db, backup, /backups]
              envFrom:
                - secretRef: {name: tidings}
              resources:
                requests: {cpu: 250m, memory: 256Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: settings, mountPath: /etc/tidings, readOnly: true}
                - {name: data, mountPath: /data}
                - {name: tmp, mountPath: /tmp}
                - {name: backups, mountPath: /backups}
          volumes:
            - {name: settings, configMap: {name: tidings}}
            - {name: data, emptyDir: {}}
            - {name: tmp, emptyDir: {}}
            - {name: backups, persistentVolumeClaim: {claimName: tidings-backups}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tidings-backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
