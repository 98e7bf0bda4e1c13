"""What is set in the pinned GPU Operator chart, in place of its own defaults."""

# The chart's own driver branch, and the driver for cards that the branch no longer knows.
DRIVER_BRANCH = 595
OLDER_DRIVER = "580.173.02"
