# shellcheck shell=bash
# Only downloads see the proxy: kubeadm would copy it into the control plane's pods.
online() (
  [[ -z $PROXY ]] || export http_proxy=$PROXY https_proxy=$PROXY no_proxy=$NO_PROXY_FOR
  "$@"
)

# download URL FILE
download() {
  step "download $1" online curl --fail --silent --show-error --location --retry 3 --retry-connrefused \
    --connect-timeout 20 --speed-limit 1000 --speed-time 60 --output "$2.new" "$1"
  mv "$2.new" "$2"
}
