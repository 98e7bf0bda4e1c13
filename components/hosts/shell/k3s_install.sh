# shellcheck shell=bash
# k3s's own installer is not used: nothing verifies it, it waits for ever, and it misses config changes.
K3S=/usr/local/bin/k3s
FOLDER=$(k3s_data)
DATA=$FOLDER/server
SETTINGS=/etc/rancher/k3s

write_settings() {
  put "$SETTINGS/config.yaml" 600 "$(filled "$CONFIG")"
  # Read only to join, so a change in it restarts nothing.
  put "$SETTINGS/config.yaml.d/10-gpuyard-join.yaml" 600 "$JOIN"
  put "$SETTINGS/registries.yaml" 600 "$REGISTRIES"
  put "$SETTINGS/containerd.env" 600 "$PROXY_ENV"
  write_authorities
  put "/etc/systemd/system/$UNIT.service" 644 "$SERVICE"
}

# Add-ons, and the script that reads the kubeconfig, know only the default folder.
link_data() {
  mkdir -p "$FOLDER" "${K3S_DEFAULT%/*}"
  [[ ! $FOLDER -ef $K3S_DEFAULT ]] || return 0
  if [[ -e $K3S_DEFAULT/agent/kubelet.kubeconfig ]]; then
    [[ -e $FOLDER/agent/kubelet.kubeconfig ]] || fail "k3s's \`data-dir\` is $FOLDER, and this node's data is in" \
      "$K3S_DEFAULT. Stop k3s and move the data there, or take the setting back."
    return
  fi
  find "$K3S_DEFAULT" -xdev -type d -empty -delete 2>/dev/null || true
  step "link $K3S_DEFAULT to k3s's data-dir" ln -sfT "$FOLDER" "$K3S_DEFAULT"
  record data-dir "$FOLDER"
}

# A server that etcd has removed leaves a tombstone and exits. Started again, it would join as a new member.
stay_out_once_removed() {
  local file=/etc/systemd/system/k3s.service.d/gpuyard.conf text
  text=$'[Service]\nExecCondition=/usr/bin/test ! -e "'${DATA//%/%%}'/db/etcd/tombstone"'
  if [[ $(cat "$file" 2>/dev/null) != "$text" ]]; then
    put "$file" 644 "$text"
    systemctl daemon-reload
  fi
  # The stack lists it anew.
  [[ ! -e $DATA/db/etcd/tombstone || $JOIN == *cluster-init* ]] || rm -r "$DATA/db/etcd"
}

place_binary() {
  local tool fetched=/var/lib/gpuyard/k3s-$RELEASE
  [[ -e /etc/sysctl.d/90-gpuyard.conf ]] ||
    fail "It is no longer prepared: was it reimaged? Give it \`dead: true\` for one \`up\`."
  fetch_k3s
  if ! cmp --silent "$fetched" "$K3S"; then
    cp "$fetched" "$K3S.new"
    mv "$K3S.new" "$K3S"
  fi
  find /var/lib/gpuyard -name 'k3s-*' ! -name "k3s-$RELEASE" -delete
  for tool in kubectl crictl; do has "$tool" || ln -sf k3s "/usr/local/bin/$tool"; done
}

# What must happen to a server's data while k3s is stopped.
restore_or_renew() {
  if [[ ! -e $STATE/joined && -n $RESTORE_FROM ]]; then
    require_backup
    step "restore $RESTORE_FROM" "$K3S" server --cluster-reset "--cluster-reset-restore-path=$RESTORE_FROM"
  elif [[ -e $STATE/joined && $(recorded renewal) != "$RENEWAL" ]]; then
    step "renew the certificates" "$K3S" certificate rotate
  fi
}

install_kubernetes() {
  local wanted started=
  link_data
  [[ -d $DATA/db ]] || refuse_to_start_over
  if [[ -s $DATA/token && $(<"$DATA/token") != *":${SERVER_TOKEN:-}" ]]; then
    fail "The stack's server token is not the one that this cluster's data is encrypted with. Restore the state."
  fi
  write_settings
  [[ $ROLE != server ]] || stay_out_once_removed
  place_binary
  wanted="$RELEASE $RENEWAL $(digest "$SETTINGS"/{config.yaml,registries.yaml,containerd.env} "$STATE"/ca/* \
    "/etc/systemd/system/$UNIT.service")"
  if [[ $(recorded running) != "$wanted" ]] || ! systemctl is-active --quiet "$UNIT"; then
    step "enable $UNIT" systemctl enable "$UNIT"
    systemctl daemon-reload
    step "stop $UNIT" systemctl stop "$UNIT"
    [[ $ROLE != server ]] || restore_or_renew
    record release "$RELEASE"
    systemctl start --no-block "$UNIT"
    started=1
  fi
  await "$UNIT" "k3s has not started. A node that joins must reach port 6443 of a server; a reimaged one needs \`dead: true\` for one \`up\`." \
    systemctl is-active --quiet "$UNIT"
  [[ $ROLE != server ]] || await "$UNIT" "the Kubernetes API is not ready." \
    "$K3S" kubectl --request-timeout 10s get --raw /readyz
  record renewal "$RENEWAL"
  record joined yes
  record running "$wanted"
  [[ -z $started ]] || await "$UNIT" "the node is not Ready." \
    is_ready "$K3S" kubectl --kubeconfig "$FOLDER/agent/kubelet.kubeconfig"
}
