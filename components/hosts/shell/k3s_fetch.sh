# shellcheck shell=bash
# Downloads k3s, unless it is there. A running node is not touched.
fetch_k3s() {
  local arch=amd64 file=k3s expected=$SHA256_AMD64 folder=/var/lib/gpuyard base=$K3S_URL/${RELEASE/+/%2B}
  [[ $(uname -m) == x86_64 ]] || arch=arm64 file=k3s-arm64 expected=$SHA256_ARM64
  if [[ -x $folder/k3s-$RELEASE ]] && [[ $(sha256sum <"$folder/k3s-$RELEASE") == "$expected"* ]]; then
    return
  fi
  mkdir -p "$folder"
  if [[ -z $expected ]]; then
    download "$base/sha256sum-$arch.txt" "$folder/sums"
    expected=$(awk -v file="$file" '$2 == file {print $1}' "$folder/sums")
  fi
  download "$base/$file" "$folder/download"
  if [[ $(sha256sum <"$folder/download") != "$expected  -" ]]; then
    rm "$folder/download"
    fail "$base/$file does not have the SHA-256 ${expected:-that its release should list}." \
      "Check gpuyard:cluster.downloads and the proxy, and run \`pulumi up\` again."
  fi
  chmod 755 "$folder/download"
  mv "$folder/download" "$folder/k3s-$RELEASE"
}
