# The smallest job that asks for a GPU. Add `runtimeClassName` if the `pools` output names one.
apiVersion: batch/v1
kind: Job
metadata:
  name: first
spec:
  template:
    spec:
      restartPolicy: Never
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: main
          image: docker.io/library/python:3.13.7-slim-bookworm
          command: [nvidia-smi]
          resources:
            limits: {nvidia.com/gpu: 1}
