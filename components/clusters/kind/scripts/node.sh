#!/bin/bash
# Inside a GPU worker. Arguments: the toolkit's version and repository, the text of cards.sh, its cards' UUIDs.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive LC_ALL=C
version=$1-1
repository=$2
cards_script=$3
shift 3

install_toolkit() {
  local key=/usr/share/keyrings/nvidia-container-toolkit.asc
  local apt=(timeout 900 apt-get -qq -o Acquire::Retries=3 -o Dpkg::Use-Pty=0)
  local state
  state=$(dpkg-query --show --showformat '${Status} ${Version}' nvidia-container-toolkit 2>/dev/null) || true
  [ "$state" != "install ok installed $version" ] || return 0
  curl --fail --silent --show-error --location --retry 3 --max-time 120 --output "$key" "$repository/gpgkey"
  echo "deb [signed-by=$key] $repository/stable/deb/\$(ARCH) /" \
    >/etc/apt/sources.list.d/nvidia-container-toolkit.list
  dpkg --configure --pending
  "${apt[@]}" update
  "${apt[@]}" install --yes --allow-downgrades --no-install-recommends \
    {nvidia-container-toolkit,nvidia-container-toolkit-base,libnvidia-container-tools,libnvidia-container1}="$version"
}

# The name is Ubuntu's, and the node is Debian.
link_ldconfig() {
  if [ ! -e /sbin/ldconfig.real ] && grep -qs '^[^#]*ldconfig\.real' /etc/nvidia-container-runtime/config.toml; then
    ln -sf ldconfig /sbin/ldconfig.real
  fi
}

# A unit, because Docker gives the node every card again each time that it starts.
keep_to_own_cards() {
  printf '%s' "$cards_script" >/usr/local/sbin/gpuyard-cards
  chmod +x /usr/local/sbin/gpuyard-cards
  cat >/etc/systemd/system/gpuyard-cards.service <<UNIT
[Unit]
Description=Hide the other workers' cards
Before=containerd.service kubelet.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/local/sbin/gpuyard-cards $*

[Install]
WantedBy=multi-user.target
UNIT
  systemctl enable gpuyard-cards.service
  /usr/local/sbin/gpuyard-cards "$@"
}

# Running containers outlive this restart.
configure_runtime() {
  # CUDA images ask for every card through a variable, which would get a pod past the scheduler and its quota.
  nvidia-ctk config --in-place \
    --set accept-nvidia-visible-devices-envvar-when-unprivileged=false \
    --set accept-nvidia-visible-devices-as-volume-mounts=true
  nvidia-ctk runtime configure --runtime=containerd --config-source=file --set-as-default
  systemctl restart containerd
  if ! grep -qE "default_runtime_name = .nvidia.$" <<<"$(containerd config dump)"; then
    echo "containerd on $(hostname) did not take nvidia as its default runtime." >&2
    exit 1
  fi
}

keep_to_own_cards "$@"
install_toolkit
configure_runtime
link_ldconfig
