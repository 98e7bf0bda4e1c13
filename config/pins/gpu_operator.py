"""What is set in the pinned GPU Operator chart, in place of its own defaults."""

# The chart's 0.20.0 crash-loops once a config that it used is removed (NVIDIA/k8s-device-plugin#1982).
# renovate: datasource=github-releases depName=NVIDIA/k8s-device-plugin
DEVICE_PLUGIN = "v0.20.2"

# The chart's own driver branch, and the driver for cards that the branch no longer knows.
DRIVER_BRANCH = 595
OLDER_DRIVER = "580.173.02"
