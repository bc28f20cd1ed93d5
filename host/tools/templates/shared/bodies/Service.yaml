spec:
  ports:
    - port: 80
