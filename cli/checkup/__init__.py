"""The checks of `gpuyard doctor`. None changes anything."""
