"""What a change does to a stack, from a real preview or from two offline plans, and how it is told."""
