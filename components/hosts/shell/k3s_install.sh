# shellcheck shell=bash
# k3s's own installer is not used: nothing verifies it, it waits for ever, and it misses config changes.
K3S=/usr/local/bin/k3s
DATA=/var/lib/rancher/k3s/server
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

place_binary() {
  local tool fetched=/var/lib/gpuyard/k3s-$RELEASE
  [[ -x $fetched ]] || fail "$fetched is gone: was the host reimaged? Give it \`dead: true\` for one \`up\`."
  if ! cmp --silent "$fetched" "$K3S"; then
    cp "$fetched" "$K3S.new"
    mv "$K3S.new" "$K3S"
  fi
  find /var/lib/gpuyard -name 'k3s-*' ! -name "k3s-$RELEASE" -delete
  for tool in kubectl crictl; do has "$tool" || ln -sf k3s "/usr/local/bin/$tool"; done
}

# What must happen to a server's data while k3s is stopped.
tend_data() {
  if [[ ! -e $STATE/joined && -n $RESTORE_FROM ]]; then
    require_backup
    step "restore $RESTORE_FROM" "$K3S" server --cluster-reset "--cluster-reset-restore-path=$RESTORE_FROM"
  elif [[ -e $STATE/joined && $(recorded renewal) != "$RENEWAL" ]]; then
    step "renew the certificates" "$K3S" certificate rotate
  fi
}

install_kubernetes() {
  local wanted started=
  [[ -d $DATA/db ]] || refuse_to_start_over
  if [[ -s $DATA/token && $(<"$DATA/token") != *":${SERVER_TOKEN:-}" ]]; then
    fail "The stack's server token is not the one that this cluster's data is encrypted with. Restore the state."
  fi
  write_settings
  place_binary
  wanted="$RELEASE $RENEWAL $(digest "$SETTINGS"/{config.yaml,registries.yaml,containerd.env} "$STATE"/ca/* \
    "/etc/systemd/system/$UNIT.service")"
  if [[ $(recorded running) != "$wanted" ]] || ! systemctl is-active --quiet "$UNIT"; then
    step "enable $UNIT" systemctl enable "$UNIT"
    systemctl daemon-reload
    step "stop $UNIT" systemctl stop "$UNIT"
    [[ $ROLE != server ]] || tend_data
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
    is_ready "$K3S" kubectl --kubeconfig /var/lib/rancher/k3s/agent/kubelet.kubeconfig
}
