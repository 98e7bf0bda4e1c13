# shellcheck shell=bash
# A new worker downloads k3s in the background, so that no host waits for one of Pulumi's few slots. Its install
# waits for the lock that the download holds, and downloads again, with the error, if this failed.
prepare_kubernetes() {
  if [[ $ROLE == server || -e $STATE/joined || -e $REBOOT_DUE ]]; then
    fetch_k3s
  else
    fetch_k3s >/dev/null 2>&1 &
  fi
}
