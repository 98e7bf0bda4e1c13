# shellcheck shell=bash
uninstall_kubernetes() {
  local unit tool
  for unit in k3s k3s-agent; do
    systemctl disable --now "$unit" 2>/dev/null
    rm -f "/etc/systemd/system/$unit.service"
  done
  kill_containers /run/k3s/
  erase /run/k3s /var/lib/rancher/k3s /etc/rancher/k3s /etc/rancher/node /var/lib/gpuyard
  for tool in kubectl crictl; do
    [[ $(readlink "/usr/local/bin/$tool") != k3s ]] || rm "/usr/local/bin/$tool"
  done
  rm -f /usr/local/bin/k3s
}
