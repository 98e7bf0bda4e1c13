"""The checks of `gpuyard verify`."""
