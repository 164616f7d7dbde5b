# kubectl create secret generic driftgate --from-literal DWH_URL=postgres://…
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml]
labels:
  - pairs: {app.kubernetes.io/name: driftgate}
    includeSelectors: true
images:
  - {name: driftgate, newName: registry.example.com/driftgate, newTag: latest} # where you have pushed it
configMapGenerator: # its name follows its content, so a change replaces the pods
  - {name: driftgate, files: [driftgate.yaml]}
