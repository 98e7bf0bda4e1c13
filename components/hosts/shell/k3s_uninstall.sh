# shellcheck shell=bash
uninstall_kubernetes() {
  local unit tool moved
  for unit in k3s k3s-agent; do
    systemctl disable --now "$unit" 2>/dev/null
    rm -f "/etc/systemd/system/$unit.service"{,.d/gpuyard.conf}
  done
  kill_containers /run/k3s/
  # A `data-dir` may hold other things of the user's too.
  if moved=$(cat /etc/gpuyard/data-dir 2>/dev/null); then
    erase "$moved"/{agent/containerd,agent,data,server,storage}
    rm -f /var/lib/rancher/k3s
  fi
  erase /run/k3s /var/lib/rancher/k3s{/agent/containerd,} /etc/rancher/k3s /etc/rancher/node /var/lib/gpuyard
  for tool in kubectl crictl; do
    [[ $(readlink "/usr/local/bin/$tool") != k3s ]] || rm "/usr/local/bin/$tool"
  done
  rm -f /usr/local/bin/k3s
}
