# yaml-language-server: $schema=stack.schema.json
# kubeadm on machines that share a network. Put your own addresses below, then run `gpuyard doctor`.
config:
  gpuyard:cluster:
    target: kubeadm
    version: "1.36"
    ssh:
      user: ubuntu # root, or a user whose sudo asks for no password
      privateKeyPath: ~/.ssh/id_ed25519 # leave it out to use your SSH agent
  gpuyard:pools:
    control:
      role: server # exactly one host
      hosts:
        # Add `privateAddress` where nodes meet on another network than SSH. Add `hostKey` to verify each.
        - {address: 192.0.2.10}
    gpu:
      gpu: {count: 1} # cards in each host
      hosts:
        - {address: 192.0.2.11}
  gpuyard:gpu: {stack: device-plugin}
  gpuyard:ray: {enabled: true}
  gpuyard:dashboard: {enabled: true}
