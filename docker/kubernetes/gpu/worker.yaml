apiVersion: apps/v1
kind: Deployment
metadata:
  name: floorcast
spec:
  template:
    spec:
      containers:
        - name: worker
          args:
            [worker, --host, 0.0.0.0, --drain-timeout, "3600", --models, published, --device, cuda]
          resources:
            limits: { nvidia.com/gpu: 1 }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: floorcast
spec:
  # CPU use does not show a full GPU. This metric needs an adapter from Prometheus.
  metrics:
    - type: Pods
      pods:
        metric: { name: lk_agents_worker_load }
        target: { type: AverageValue, averageValue: 500m }
