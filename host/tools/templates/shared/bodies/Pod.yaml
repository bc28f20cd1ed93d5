spec:
  containers:
    - name: web
      image: nginx
