# shellcheck shell=bash
# Check the machine, and change its settings if told to.
#
#   check             fail on anything amiss, and change nothing
#   look              the same, but only warn of what `configure` would change
#   configure         change it
#
# An owner and a cluster's name may follow, to refuse a stranger's cluster of that name too.
: "${minor:?}" "${cards?}" "${oldest_toolkit:?}"

VOLUME_MOUNTS=accept-nvidia-visible-devices-as-volume-mounts
faults=()
cures=()

need() {
  faults+=("  - $1")
  shift
  cures+=("$@")
}

check_docker() {
  local facts
  command -v docker >/dev/null || fail "Docker is not installed on $(hostname). Install Docker Engine."
  facts=$(docker info --format '{{.CgroupVersion}} {{.DefaultRuntime}} {{.SecurityOptions}}') ||
    fail "Docker does not answer $(id -un) on $(hostname). Start it, and add that user to the group docker."
  read -r cgroups default_runtime security <<<"$facts"
  if [ "$cgroups" = 1 ] && ! older "$minor.0" 1.35.0; then
    fail "Kubernetes $minor needs cgroup v2, and $(hostname) has v1." \
      "Boot it with systemd.unified_cgroup_hierarchy=1."
  fi
}

check_cards() {
  local present card toolkit
  [[ $security != *rootless* ]] || fail "Rootless Docker cannot give cards to nodes. Use the system's Docker."
  present=$(nvidia-smi --query-gpu=index --format=csv,noheader 2>&1) ||
    fail "nvidia-smi does not work on $(hostname): $present" \
      "Install NVIDIA's driver, or take \`gpu\` out of gpuyard:pools for a cluster without GPUs."
  for card in $cards; do
    grep -qx "$card" <<<"$present" ||
      fail "gpuyard:pools: They need card $card, and $(hostname) has only these: ${present//$'\n'/, }." \
        "Lower \`count\`, or set \`shareCards: true\` to give a pool's workers the same card."
  done
  toolkit=$(nvidia-ctk --version | version_in) ||
    fail "NVIDIA's container toolkit is not installed on $(hostname). Install nvidia-container-toolkit."
  if older "$toolkit" "$oldest_toolkit"; then
    echo "warning: NVIDIA's container toolkit $toolkit lets containers escape. Upgrade it to $oldest_toolkit."
  fi
}

containerd_is_amiss() {
  local settings
  # Docker starts a containerd of its own unless its unit names the system's.
  [[ $(systemctl show docker --property ExecStart 2>/dev/null) == *--containerd* ]] || return 1
  settings=$(containerd config dump 2>/dev/null) || return 1
  # The default runtime is a setting of the CRI plugin, which Docker's own packages turn off.
  ! grep -qE "^disabled_plugins = .*cri|default_runtime_name = .nvidia.$" <<<"$settings"
}

check_runtime() {
  local restart=()
  if containerd_is_amiss; then
    # Docker names its runtime itself, so this alone stops nothing.
    tolerable=1
    need "nvidia is not containerd's default runtime." \
      "nvidia-ctk runtime configure --runtime=containerd --set-as-default"
    restart+=(containerd)
  fi
  if ! grep -qE "^$VOLUME_MOUNTS *= *true" <<<"$(nvidia-ctk config)"; then
    need "NVIDIA's runtime does not accept devices as volume mounts." \
      "nvidia-ctk config --in-place --set $VOLUME_MOUNTS=true"
  fi
  if [ "$default_runtime" != nvidia ]; then
    need "nvidia is not Docker's default runtime." \
      "nvidia-ctk runtime configure --runtime=docker --set-as-default --cdi.enabled"
    restart+=(docker)
  fi
  [ ${#restart[@]} = 0 ] || cures+=("systemctl restart ${restart[*]}")
}

# Each limit has a file of its own, so that one which is higher already is never lowered.
check_limit() {
  local now file=/etc/sysctl.d/99-gpuyard-${1##*_}.conf
  # Where Docker runs in a virtual machine, as on macOS, the limits are not this machine's.
  now=$(PATH=$PATH:/usr/sbin:/sbin sysctl -n "$1" 2>/dev/null) || return 0
  [ "$now" -ge "$2" ] || need "$1 is $now, and should be $2." "sh -c 'echo $1=$2 > $file'" "sysctl -p $file"
}

survey() {
  faults=()
  cures=()
  tolerable=0
  check_docker
  [ -z "$cards" ] || check_runtime
  check_limit fs.inotify.max_user_watches 524288
  check_limit fs.inotify.max_user_instances 512
}

advice() {
  printf '%s\n' "$(hostname) is not set up for kind:" "${faults[@]}" \
    "These settings affect every container there, and restarting Docker interrupts those that run." "$1"
  printf '  sudo %s\n' "${cures[@]}"
}

configure() {
  local cure sudo=""
  if [ "$(id -u)" != 0 ]; then
    sudo -n true || fail "$(advice "sudo asks for a password, so run these yourself:")"
    sudo="sudo -n"
  fi
  for cure in "${cures[@]}"; do
    echo "Running: $cure"
    $sudo sh -c "$cure"
  done
  survey
  [ ${#faults[@]} = "$tolerable" ] || fail "$(advice "These were run, and something else overrides them:")"
}

check_docker
[ $# -lt 3 ] || refuse_stranger "$2" "$3"
[ -z "$cards" ] || check_cards
survey
[ ${#faults[@]} != 0 ] || exit 0
if [ "$1" = configure ]; then
  configure
elif [ "$1" = look ]; then
  advice "As gpuyard:cluster.configureHost allows, \`up\` runs:" | sed 's/^/warning: /'
else
  todo=$(advice "Set gpuyard:cluster.configureHost to true, or run:")
  [ -z "$cards" ] || [ ${#faults[@]} = "$tolerable" ] || fail "$todo"
  # A small cluster without GPUs gets by on the usual limits.
  echo "warning: ${todo//$'\n'/$'\n'warning: }"
fi
