apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: nearplane
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # A Service's variables would start with NEARPLANE_, as the settings do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: nearplane
          args: [worker]
          envFrom:
            - secretRef:
                name: stores
          # No liveness probe: the check fails while the database is away, and a restart would throw away the running job.
          readinessProbe:
            exec:
              command: [nearplane, worker, --check]
            periodSeconds: 30
            timeoutSeconds: 20
          # A job trains with as many threads as the limit has cores, and may take three quarters of its memory.
          resources:
            requests: {cpu: "1", memory: 4Gi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 4Gi, ephemeral-storage: 10Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: temporary, mountPath: /tmp}
      volumes:
        - name: temporary
          emptyDir: {}
