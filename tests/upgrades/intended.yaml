# Inputs of steps that differ from a release's on purpose, as `Type.input: why that does no harm`.
# The step runs once more, or copes with state that lacks the key. Nothing here excuses a replacement.
ChartCrds.version: It follows the chart's pin, and applies the new CRDs over the old.
TenantChart.version: It follows the chart's pin.
SimulatedNodes.nodes: A sandbox's nodes get the labels and the room of real ones.
