# Workers connect out to LiveKit, which dispatches rooms to them, so they need no Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: floorcast
spec:
  selector:
    matchLabels: { app: floorcast }
  strategy:
    rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 }
  template:
    metadata:
      labels: { app: floorcast }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8082"
    spec:
      # On SIGTERM a worker takes no more rooms and serves its open ones for --drain-timeout.
      terminationGracePeriodSeconds: 3630
      automountServiceAccountToken: false
      # A Service named livekit would otherwise fill the environment with LIVEKIT_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: floorcast:cpu
          args: [worker, --host, 0.0.0.0, --drain-timeout, "3600"]
          envFrom:
            - secretRef: { name: livekit }
          ports:
            - { name: health, containerPort: 8081 }
            - { name: metrics, containerPort: 8082 }
          startupProbe:
            httpGet: { path: /, port: health }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: { path: /, port: health }
            timeoutSeconds: 5
          # Not the health check: restarting would not help while LiveKit is away.
          livenessProbe:
            httpGet: { path: /worker, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          # The worker measures its load against the CPU limit.
          resources:
            requests: { cpu: "4", memory: 8Gi }
            limits: { cpu: "4", memory: 8Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: floorcast
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: floorcast }
  minReplicas: 2
  maxReplicas: 50
  # A worker is full at a load of 0.7, so the next one must be starting well before that.
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 50 }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: floorcast
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: floorcast }
