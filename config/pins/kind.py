"""kind, and the node images that were published with its release 0.32.0."""

from .programs import Package

# On this machine. It makes clusters from the images below; `kind load` into them needs 0.32.
KIND = Package("kubernetes-kind", "0.31.0", ("kind",), oldest=(0, 31))

# On a host that is reached over SSH and has no suitable kind.
# renovate: datasource=github-releases depName=kubernetes-sigs/kind
KIND_RELEASE = "v0.32.0"
KIND_URL = "https://github.com/kubernetes-sigs/kind/releases/download"
KIND_SHA256 = {
    "amd64": "50030de23cf40a18505f20426f6a8506bedf13c6e509244bd1fa9463721b0f54",
    "arm64": "b92cd615e97585de8ddade28ed5cd7feb4248d717c233eea5b03c37298900f5d",
}

NODE_IMAGES = {
    # renovate: datasource=docker depName=kindest/node
    "1.34": "kindest/node:v1.34.8@sha256:02722c2dedddcfc00febf5d27fbeb9b7b2c14294c82109ff4a85d89ac9ba3256",
    # renovate: datasource=docker depName=kindest/node
    "1.35": "kindest/node:v1.35.5@sha256:ce977ae6d65918d0b58a5f8b5e940429c2ce42fa3a5619ec2bbc60b949c0ac95",
    # renovate: datasource=docker depName=kindest/node
    "1.36": "kindest/node:v1.36.1@sha256:3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5",
}
