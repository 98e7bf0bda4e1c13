# shellcheck shell=bash
# containerd and Kubernetes' packages. A running kubelet is upgraded later, after its control plane.

turn_swap_off() {
  local unit
  step "turn swap off" swapoff --all
  [[ ! -e /etc/fstab ]] || sed -i -E 's/^([^#[:space:]]+\s+\S+\s+swap\s)/#gpuyard \1/' /etc/fstab
  # Swap also comes from partition types and zram, which fstab does not list.
  step "keep swap off" systemctl mask swap.target
  for unit in nvzramconfig zramswap zram-config; do systemctl disable "$unit" >/dev/null 2>&1 || true; done
}

ensure_containerd() {
  local wanted major name content config=/etc/containerd/config.toml hosts=/etc/containerd/gpuyard.d
  local unit=/etc/systemd/system/containerd.service.d/gpuyard.conf
  major=$(containerd --version 2>/dev/null | grep -oP '^\S+ \S+ v?\K\d+') || true
  if ((${major:-0} < ${CONTAINERD_SERIES%.*})); then
    add_source containerd "$CONTAINERD_URL/$(os ID)/gpg" "$CONTAINERD_URL/$(os ID)" "$(os VERSION_CODENAME) stable"
    REPLACES='^(containerd|runc)$' apt_install "containerd.io=$CONTAINERD_SERIES.*"
    step "hold containerd" retry_locked apt-mark hold containerd.io
  fi
  [[ ! -e $config || -e $unit ]] || cp "$config" "$config.before-gpuyard"
  put "$unit" 644 $'[Service]\nEnvironmentFile=-/etc/containerd/gpuyard.env'
  put "$config" 600 "$CONTAINERD_CONFIG$REGISTRY_LOGINS"
  put /etc/containerd/gpuyard.env 600 "$PROXY_ENV"
  write_authorities
  rm -rf "$hosts"
  while read -r name content; do
    [[ -z $name ]] || put "$hosts/$name/hosts.toml" 644 "$(base64 --decode <<<"$content")"
  done <<<"$REGISTRY_HOSTS"
  wanted=$(digest "$config" "$unit" /etc/containerd/gpuyard.env)
  if [[ $(recorded containerd) != "$wanted" ]]; then
    systemctl daemon-reload
    step "enable containerd" systemctl enable containerd
    JOURNAL=containerd step "start containerd" timeout 300 systemctl restart containerd
    record containerd "$wanted"
  fi
}

ensure_tools() {
  local package version=${RELEASE#v} now=() repository=$KUBERNETES_URL/${RELEASE%.*}/deb
  for package in kubeadm kubectl kubelet; do
    [[ $(version_of "$package") == "$version"-* ]] || now+=("$package=$version-*")
  done
  if ((${#now[@]})); then
    add_source kubernetes "$repository/Release.key" "$repository/" /
    if [[ -e $STATE/joined ]]; then
      apt_install "kubeadm=$version-*" "kubectl=$version-*"
      apt_install --download-only "kubelet=$version-*"
    else
      apt_install "${now[@]}"
    fi
  fi
  step "hold Kubernetes' packages" retry_locked apt-mark hold kubeadm kubectl kubelet
}

prepare_kubernetes() {
  turn_swap_off
  ensure_containerd
  ensure_tools
}
