# shellcheck shell=bash
# Private registries' certificates. Each line of AUTHORITIES is a file's name and its content in base64.
write_authorities() {
  local name content
  mkdir -p "$STATE/ca"
  find "$STATE/ca" -type f -delete
  while read -r name content; do
    [[ -z $name ]] || put "$STATE/ca/$name" 644 "$(base64 --decode <<<"$content")"
  done <<<"$AUTHORITIES"
}
