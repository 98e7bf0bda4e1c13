# yaml-language-server: $schema=stack.schema.json
# kind on one machine with Docker. `gpuyard doctor` prints what the machine still needs.
config:
  gpuyard:cluster:
    target: kind
    version: "1.36"
    # configureHost: true            # let `up` change Docker's settings, and restart it
    # host: 192.0.2.10               # another machine, in place of this one
    # ssh: {user: ubuntu, privateKeyPath: ~/.ssh/id_ed25519}
  gpuyard:pools:
    # Each worker gets a card of its own. Take out `gpu` on a machine that has none.
    # A change of `count` or of the cards recreates the cluster.
    workers:
      count: 1
      gpu: {count: 1}
      # shareCards: true             # several workers on one card
  gpuyard:ray: {enabled: true}
  # gpuyard:tenants:                 # a virtual cluster for each team
  #   research: {gpus: 1}
