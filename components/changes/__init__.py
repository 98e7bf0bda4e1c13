"""The diff engine: what a change does to each resource, and what that puts at risk."""
