data:
  greeting: hello
