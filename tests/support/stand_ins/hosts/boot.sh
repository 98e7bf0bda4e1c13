#!/bin/bash
# Boots one test host, from its folder and in a mount namespace of its own. `Host.start` sets the variables.
set -euo pipefail
here=$(dirname "$0")

install_os() {
  local unit name
  echo "$HOST_NAME" >root/etc/hostname
  printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$HOST_NAME" >root/etc/hosts
  rm -rf root/etc/{resolv.conf,machine-id} root/etc/ssh/ssh_host_* root/var/lib/apt/lists/*
  : >root/etc/resolv.conf
  : >root/etc/apt/sources.list
  tr -d - </proc/sys/kernel/random/uuid >root/etc/machine-id
  cp host_key root/etc/ssh/ssh_host_ed25519_key
  echo '/swap.img none swap sw 0 0' >root/etc/fstab
  echo force-unsafe-io >root/etc/dpkg/dpkg.cfg.d/test-host
  chroot root useradd --create-home --shell /bin/bash --password '*' ops
  mkdir -p root/home/ops/.ssh root/opt/{real,stand-ins}
  echo "$USER_KEY" >root/home/ops/.ssh/authorized_keys
  echo 'ops ALL=(ALL) NOPASSWD: ALL' >root/etc/sudoers.d/ops
  sed -i /pam_systemd/d root/etc/pam.d/common-session
  # The first three would reach the shared kernel. The others only take time.
  for unit in systemd-{sysctl,modules-load,binfmt,logind}.service {console-getty,e2scrub_reap}.service \
    {apt-daily,apt-daily-upgrade,fstrim,e2scrub_all,dpkg-db-backup}.timer swap.img.swap; do
    ln -sf /dev/null "root/etc/systemd/system/$unit"
  done
  rm -f root/etc/systemd/system/multi-user.target.wants/containerd.service
  for name in modprobe modinfo lsmod swapoff ${DRIVER:+nvidia-smi}; do
    printf '#!/bin/sh\nexec /opt/stand-ins/programs.sh %s "$@"\n' "$name" >"root/usr/local/sbin/$name"
    chmod +x "root/usr/local/sbin/$name"
  done
  [[ -z $DRIVER ]] || echo 570.1.2 >root/usr/share/stand-in-nvidia-module
  echo "$CARDS" >root/etc/stand-in-cards
  printf '%s\n' '[Unit]' 'Before=ssh.service containerd.service k3s.service k3s-agent.service' '[Service]' \
    'Type=oneshot' 'RemainAfterExit=yes' 'ExecStart=/opt/stand-ins/programs.sh power-on' \
    >root/etc/systemd/system/stand-ins.service
  ln -s ../stand-ins.service root/etc/systemd/system/multi-user.target.wants/
}

for cgroup in $CGROUPS; do echo $$ >"$cgroup/cgroup.procs"; done
[[ -d disk ]] && fresh= || fresh=1
mkdir -p root disk/{upper,work,containerd,kubelet}
mount -t overlay overlay -o "lowerdir=$IMAGE,upperdir=disk/upper,workdir=disk/work" root
[[ -z $fresh ]] || install_os
# nspawn keeps its own state here, by the host's name.
mount -t tmpfs tmpfs /run

# Only the network's kernel settings are writable, and those are the host's own.
export SYSTEMD_SECCOMP=0 SYSTEMD_NSPAWN_API_VFS_WRITABLE=network SYSTEMD_NSPAWN_LOCK=0
trap 'kill $!; exit' TERM
status=133
# 133 asks for a reboot.
while ((status == 133)); do
  status=0
  (
    # nspawn leaves this process in a cgroup below the host's.
    for cgroup in $CGROUPS; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
    exec systemd-nspawn --boot --quiet --directory root --register=no --keep-unit --console=read-only \
      --resolv-conf=off --timezone=off --link-journal=no --network-namespace-path="$NETWORK" \
      --capability=all --drop-capability=CAP_SYS_MODULE,CAP_SYS_TIME,CAP_SYS_RAWIO \
      --bind "$PWD/disk/containerd:/var/lib/containerd" --bind-ro /dev/kmsg \
      --bind-ro "$REAL:/opt/real" --bind-ro "$here:/opt/stand-ins" ${SHARED:+--bind "$SHARED:/opt/shared"}
  ) &
  wait $! || status=$?
done
