apiVersion: v1
data:
  colour: green
kind: ConfigMap
metadata:
  name: sample
---
apiVersion: v1
kind: Secret
metadata:
  name: sample
stringData:
  word: none
