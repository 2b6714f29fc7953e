apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, service.yaml, disruption-budget.yaml]

labels:
  - pairs: {app.kubernetes.io/name: countersign}
    includeSelectors: true

# The map's name follows its content, so a changed configuration rolls the pods.
configMapGenerator:
  - name: countersign
    files: [countersign.yaml]

images:
  - name: countersign
    newName: countersign # the image that you built and pushed
    newTag: latest
