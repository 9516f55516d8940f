apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidings-redirect
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: tidings, app.kubernetes.io/component: redirect}
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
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
          args: [serve, --role, redirect]
          envFrom:
            - secretRef: {name: tidings}
          ports:
            - {name: http, containerPort: 8700}
          # It listens only after any migration.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          # Not /readyz: cached links are still answered while the database is down.
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 3}
          lifecycle:
            # SIGTERM closes the port at once, so first let the Service stop sending here.
            preStop: {exec: {command: [sleep, "5"]}}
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
      volumes:
        - {name: settings, configMap: {name: tidings}}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tidings-redirect
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tidings, app.kubernetes.io/component: redirect}
---
apiVersion: v1
kind: Service
metadata:
  name: tidings-redirect
spec:
  selector: {app.kubernetes.io/name: tidings, app.kubernetes.io/component: redirect}
  ports:
    - {name: http, port: 80, targetPort: http}
