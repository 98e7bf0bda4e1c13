{{- $files := .Subcharts.upstream.Files }}
{{- $slots := $files.Get "defaults.json" | mustFromJson }}
{{- range $name, $value := .Values.settings }}
  {{- if not (hasKey $slots $name) }}{{ fail (printf "%s has no setting %s" $.Chart.Name $name) }}{{ end }}
  {{- $_ := set $slots $name $value }}
{{- end }}
{{- with .Values.images }}{{ $_ := set $slots "images" . }}{{ end }}
{{- $_ := set $slots "checksum" (mustToJson $slots | sha256sum) }}

{{- $texts := dict "objects" ($files.Get "objects.yaml") "data" ($files.Get "data.json") }}
{{- /* In two passes, so that a new name is never taken for a stock one. */}}
{{- range $stock, $_ := .Values.images }}
  {{- $_ := set $texts "objects" (replace $stock (printf "@@%s@@" (sha256sum $stock)) $texts.objects) }}
{{- end }}
{{- range $stock, $image := .Values.images }}
  {{- $_ := set $texts "objects" (replace (printf "@@%s@@" (sha256sum $stock)) $image $texts.objects) }}
{{- end }}
{{- range $name, $value := $slots }}
  {{- $marker := printf "@@%s@@" $name | quote }}
  {{- $json := mustToJson $value }}
  {{- /* A slot in a document that is itself a JSON string is encoded twice. */}}
  {{- $innerMarker := mustToJson $marker | trimPrefix "\"" | trimSuffix "\"" }}
  {{- $innerJson := mustToJson $json | trimPrefix "\"" | trimSuffix "\"" }}
  {{- range $key, $text := $texts }}
    {{- $_ := set $texts $key ($text | replace $innerMarker $innerJson | replace $marker $json) }}
  {{- end }}
{{- end }}
{{ $texts.objects }}

{{- range .Values.objects }}
---
{{ mustToJson . }}
{{- end }}

{{- range .Values.whereServed }}
  {{- if $.Capabilities.APIVersions.Has (printf "%s/%s" .apiVersion .kind) }}
---
{{ mustToJson . }}
  {{- end }}
{{- end }}

{{- range $object := concat (mustFromJson $texts.data) (values $.Values.data) }}
  {{- if $.Values.keepData }}
    {{- $_ := merge $object.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
  {{- end }}
  {{- /* A database takes its password once, on an empty volume, so the one that was kept with it stays. */}}
  {{- if eq $object.kind "Secret" }}
    {{- with lookup "v1" "Secret" $object.metadata.namespace $object.metadata.name }}
      {{- $_ := set $object "data" .data }}
    {{- end }}
  {{- end }}
---
{{ mustToJson $object }}
{{- end }}
