# kubectl port-forward service/driftgate 9480
apiVersion: v1
kind: Service
metadata:
  name: driftgate
spec:
  publishNotReadyAddresses: true # the page is needed most when nothing moves
  ports:
    - {name: http, port: 9480, targetPort: http}
