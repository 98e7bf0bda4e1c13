# shellcheck shell=bash
# Founds, joins or upgrades. `init` and `join` cannot run twice, so a half-made node is reset first.
SETTINGS=$STATE/kubeadm.yaml
SOCKET=unix:///run/containerd/containerd.sock

admin() { kubectl --kubeconfig /etc/kubernetes/admin.conf "$@"; }

await_api() { await kubelet "the Kubernetes API is not ready." admin --request-timeout 10s get --raw /readyz; }

first_start() {
  local options=()
  refuse_to_start_over
  [[ ! -e $STATE/tried ]] || step "undo the last attempt" kubeadm reset --force --cri-socket "$SOCKET"
  record tried yes
  step "enable the kubelet" systemctl enable kubelet
  if [[ $ROLE == server ]]; then
    if [[ -n $RESTORE_FROM ]]; then
      require_backup
      step "unpack $RESTORE_FROM" tar -C / -xf "$RESTORE_FROM" etc/kubernetes/pki var/lib/etcd
      options=(--ignore-preflight-errors DirAvailable--var-lib-etcd)
    fi
    JOURNAL=kubelet step "found the cluster" kubeadm init --config "$SETTINGS" --skip-token-print "${options[@]}"
  else
    JOURNAL=kubelet step "join the cluster (this host must reach the server's port 6443)" \
      kubeadm join --config "$SETTINGS"
  fi
  record release "$RELEASE"
  record kubelet "$RELEASE"
  record renewal "$RENEWAL"
  record running "$(digest "$SETTINGS")"
  record joined yes
}

# A worker was drained before this script began. The server is drained here, once its control plane is new.
upgrade() {
  if [[ $ROLE == server ]]; then
    # That check gives a Job 15 seconds, which a busy cluster does not meet.
    JOURNAL=kubelet step "upgrade the control plane" kubeadm upgrade apply --yes "$RELEASE" \
      --ignore-preflight-errors CreateJob
    record release "$RELEASE"
    await_api
    step "mark the server as drained" admin annotate --overwrite node "$NODE_NAME" gpuyard.io/cordoned=true
    step "drain the server" admin drain "$NODE_NAME" --ignore-daemonsets --delete-emptydir-data --force \
      --timeout "${DRAIN_TIMEOUT}s"
  else
    step "upgrade the kubelet's settings" kubeadm upgrade node
  fi
  DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 step "upgrade the kubelet" apt-get --yes \
    -o DPkg::Lock::Timeout=900 -o Dpkg::Options::=--force-confold --allow-change-held-packages --no-remove \
    install "kubelet=${RELEASE#v}-*"
  step "hold the kubelet" apt-mark hold kubelet
  systemctl daemon-reload
  systemctl restart kubelet
  record release "$RELEASE"
  record kubelet "$RELEASE"
}

# The API server reads its serving certificate again by itself.
follow_names() {
  rm -f /etc/kubernetes/pki/apiserver.{crt,key}
  step "certify the API's addresses" kubeadm init phase certs apiserver --config "$SETTINGS"
  step "store the cluster's settings" kubeadm init phase upload-config kubeadm --config "$SETTINGS"
}

renew_certificates() {
  local name id
  step "renew the certificates" kubeadm certs renew all
  for name in etcd kube-apiserver kube-controller-manager kube-scheduler; do
    for id in $(ctr -n k8s.io containers list --quiet \
      "labels.\"io.kubernetes.pod.name\"==\"$name-$NODE_NAME\",labels.\"io.kubernetes.container.name\"==$name"); do
      ctr -n k8s.io tasks kill --signal KILL "$id" >>"$LOG" 2>&1 || true
    done
  done
  record renewal "$RENEWAL"
}

follow_address() {
  sed -i -E "s/--node-ip=[0-9.]+/--node-ip=$NODE_IP/" /var/lib/kubelet/kubeadm-flags.env
  systemctl restart kubelet
}

install_kubernetes() {
  put "$SETTINGS" 600 "$(filled "$CONFIG")${JOIN:+$'\n'$JOIN}"
  [[ -e $STATE/joined ]] || first_start
  if [[ $ROLE == server ]]; then
    [[ $(recorded renewal) == "$RENEWAL" ]] || renew_certificates
    await_api
  fi
  [[ $(recorded kubelet) == "$RELEASE" ]] || upgrade
  if [[ $ROLE == server && $(recorded running) != "$(digest "$SETTINGS")" ]]; then
    follow_names
    record running "$(digest "$SETTINGS")"
  fi
  grep -qwF -- "--node-ip=$NODE_IP" /var/lib/kubelet/kubeadm-flags.env || follow_address
  await kubelet "the kubelet is not healthy." curl --fail --silent --noproxy '*' --max-time 5 http://127.0.0.1:10248/healthz
  # The server cannot be Ready yet: flannel comes after it, and then kubeadm_ready.sh.
  [[ $ROLE == server ]] || await kubelet "the node is not Ready." \
    is_ready kubectl --kubeconfig /etc/kubernetes/kubelet.conf
}
