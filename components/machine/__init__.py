"""The user's own machine: where gpuyard keeps things, and the programs that it runs there."""
