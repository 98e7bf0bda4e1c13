apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  VLLM_API_KEY: {{ required "Set apiKey, as a secret." .Values.apiKey | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  # A rolling update would wait for a second GPU.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: {{ .Release.Name | quote }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name | quote }}}
      annotations:
        checksum/key: {{ sha256sum .Values.apiKey }}
    spec:
      # A Service named vllm would otherwise set VLLM_PORT, which vLLM reads.
      enableServiceLinks: false
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ . | quote }}
      {{- end }}
      nodeSelector:
        gpuyard.io/pool: {{ required "Set pool." .Values.pool | quote }}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: server
          image: {{ .Values.image | quote }}
          command: [vllm, serve, {{ .Values.model | quote }}]
          envFrom:
            - secretRef: {name: {{ .Release.Name | quote }}}
          resources:
            limits: {nvidia.com/gpu: 1}
          readinessProbe:
            httpGet: {path: /health, port: 8000}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: shared-memory, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name | quote }}}
  ports:
    - {port: 8000}
