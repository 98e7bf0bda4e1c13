# yaml-language-server: $schema=stack.schema.json
# k3s on machines that you reach over SSH. Put your own addresses below, then run `gpuyard doctor`.
config:
  gpuyard:cluster:
    target: k3s
    version: "1.36"
    ssh:
      user: ubuntu # root, or a user whose sudo asks for no password
      privateKeyPath: ~/.ssh/id_ed25519 # leave it out to use your SSH agent
  gpuyard:pools:
    control:
      role: server # one host, or three
      hosts:
        # Add `privateAddress` to every host if they share a network. Add `hostKey` to verify each.
        - {address: 192.0.2.10}
    gpu:
      gpu: {count: 1} # cards in each host
      hosts:
        - {address: 192.0.2.11}
  gpuyard:gpu: {stack: device-plugin}
  gpuyard:ray: {enabled: true}
  gpuyard:dashboard: {enabled: true}
