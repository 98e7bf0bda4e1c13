{{- $name := printf "%s-%s" .Release.Name .Values.suffix }}
{{- $files := .Values.files }}
{{- $db := .Values.db }}
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec: {type: {{ .Values.service.type }}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  selector: {matchLabels: {app: {{ $name }}}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: {{ merge (dict "app" $name) .Values.podLabels | toJson }}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: app, image: app, env: [{name: PASSWORD, value: {{ quote .Values.password }}}]}]
      {{- if $files.wanted }}
      volumes: [{name: files, persistentVolumeClaim: {claimName: {{ $files.adopt | default $name }}}}]
      {{- end }}
{{- if and $files.wanted (not $files.adopt) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  {{- if $files.spare }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ $files.size }}}}}
{{- end }}
{{- if $db.wanted }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ .Release.Name }}-{{ $db.name }}}
spec:
  replicas: {{ $db.pods }}
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: {{ $db.whenDeleted }}, whenScaled: {{ $db.whenScaled }}}
  selector: {matchLabels: {db: {{ .Release.Name }}-{{ $db.name }}}}
  template:
    metadata: {labels: {db: {{ .Release.Name }}-{{ $db.name }}}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: db, image: db}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
{{- if .Values.annex }}
---
apiVersion: v1
kind: Namespace
metadata: {name: {{ .Release.Name }}-annex}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: annex, namespace: {{ .Release.Name }}-annex, annotations: {helm.sh/resource-policy: keep}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
{{- if and .Values.onlyIfMissing (not (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "once")) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: once}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
{{- range .Values.extra }}
---
{{ toJson . }}
{{- end }}
