apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../cpu]
images:
  - name: registry.example.com/floorcast
    newTag: cuda
patches:
  - path: worker.yaml
