apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: countersign
spec:
  maxUnavailable: 1
  # While Redis is down no pod is ready, which must not stop a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: countersign}
