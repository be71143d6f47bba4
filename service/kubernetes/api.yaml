apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: nearplane
      app.kubernetes.io/component: api
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # A Service's variables would start with NEARPLANE_, as the settings do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: api
          image: nearplane
          args: [serve, --no-worker]
          envFrom:
            - secretRef:
                name: stores
          env:
            - name: NEARPLANE_KEYS_FILE
              value: /etc/nearplane/keys.toml
            # A stopping pod goes on answering until the Service has dropped it.
            - name: NEARPLANE_DRAIN_DELAY
              value: "5"
          ports:
            - name: http
              containerPort: 8000
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 4Gi, ephemeral-storage: 10Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: temporary, mountPath: /tmp}
            - {name: keys, mountPath: /etc/nearplane, readOnly: true}
      volumes:
        - name: temporary
          emptyDir: {}
        - name: keys
          secret:
            secretName: keys
---
apiVersion: v1
kind: Service
metadata:
  name: nearplane
spec:
  selector:
    app.kubernetes.io/name: nearplane
    app.kubernetes.io/component: api
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: nearplane
      app.kubernetes.io/component: api
