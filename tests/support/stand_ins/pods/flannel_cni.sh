#!/bin/sh
# A stand-in for flannel's CNI plugin. Like the real one, it hands the node's subnet to the bridge plugin.
set -eu
# shellcheck source=/dev/null
. /run/flannel/subnet.env
exec /usr/lib/cni/bridge <<EOF
{"cniVersion": "0.3.1", "name": "cbr0", "type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
 "ipam": {"type": "host-local", "subnet": "$FLANNEL_SUBNET"}}
EOF
