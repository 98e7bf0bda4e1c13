# shellcheck shell=bash
# What both distributions do around their `install_kubernetes`.

# Fills in what only the probe knows.
filled() {
  local name text=$1
  for name in NODE_NAME NODE_IP NODE_INTERFACE PUBLIC_IP ADDRESS; do text=${text//"@$name@"/${!name}}; done
  printf '%s\n' "$text"
}

# A server that has lost its data would found a second, empty cluster.
refuse_to_start_over() {
  [[ $ROLE == server && -n ${UPDATE:-} && -z $RESTORE_FROM ]] || return 0
  fail "This server has lost its data: was it reimaged? With other servers alive, give it \`dead: true\`," \
    "run \`up\`, and take that off again. Otherwise set gpuyard:cluster.restoreFrom, or destroy the stack."
}

require_backup() {
  [[ -r $RESTORE_FROM ]] || fail "There is no $RESTORE_FROM. Copy the backup there, or mend gpuyard:cluster.restoreFrom."
}

claim() {
  if [[ $(recorded cluster) != "$CLUSTER_ID" ]]; then
    if [[ -n $(recorded cluster) ]] || runs_kubernetes; then
      fail "It is in another cluster. Uninstall that first."
    fi
    refuse_to_start_over
  fi
  put /usr/local/sbin/gpuyard-uninstall 755 "$UNINSTALL"
  record host "$HOST_ID"
  record name "$NODE_NAME"
  record address "$NODE_IP"
  record cluster "$CLUSTER_ID"
}

check_driver() {
  local address
  [[ ! -e $REBOOT_DUE ]] || fail "The NVIDIA driver needs a reboot that has not happened. Reboot the host."
  ((GPUS)) && [[ -z $JETSON ]] || return 0
  step "make NVIDIA's device nodes" systemctl start gpuyard-nvidia
  if ! timeout 120 nvidia-smi -L >>"$LOG" 2>&1 || [[ ! -e /dev/nvidia-uvm ]]; then
    log_tail
    { journalctl --no-pager --dmesg --output cat --lines 15 --grep 'NVRM|nvidia|nouveau' 2>&1 || true; } | scrubbed
    fail "The NVIDIA driver does not work. Mend it until \`nvidia-smi\` lists the GPUs and \`modprobe nvidia-uvm\`" \
      "succeeds, and run \`pulumi up\` again."
  fi
  for address in ${EXCLUDED_GPUS:-}; do
    [[ $(readlink "/sys/bus/pci/devices/$address/driver") != */nvidia ]] || fail "NVIDIA's driver took the excluded" \
      "GPU $address early in the boot. Take nvidia out of the initramfs and of /etc/modules-load.d, and reboot."
  done
}

main() {
  begin "$@"
  check_driver
  claim
  install_kubernetes
}
