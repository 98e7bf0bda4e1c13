"""The `gpuyard` command: a thin companion to `pulumi`."""
