apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: {{ .Release.Name }}
spec:
  acme:
    server: {{ .Values.server | quote }}
    privateKeySecretRef:
      name: {{ .Release.Name }}-account
    solvers:
      - http01:
          ingress:
            ingressClassName: {{ .Values.ingressClass | quote }}
